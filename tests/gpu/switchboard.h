/* Links between ranks without a cluster: a socket for each pair, and a memfd for each pretended
 * host. It serves threads and forked processes alike. Failures of its own end the program. */
#ifndef MW_TESTS_GPU_SWITCHBOARD_H
#define MW_TESTS_GPU_SWITCHBOARD_H

#include "gpu/collective/collective.h"

enum {
    SWITCHBOARD_MAX = 9
};

typedef struct switchboard {
    uint32_t size;
    uint32_t hosts[SWITCHBOARD_MAX];
    int memories[SWITCHBOARD_MAX];
    int sockets[SWITCHBOARD_MAX][SWITCHBOARD_MAX];
} switchboard;

/* `hosts` has a digit for each rank, as in "0011". */
void switchboard_init(switchboard *board, const char *hosts);

/* Closes what no rank has taken. A forked process must do so at once, or nobody notices a death. */
void switchboard_clear(switchboard *board);

/* Takes a rank's sockets and starts reading them. When the links are closed, or the process ends,
 * the others see that rank as failed. */
mw_links switchboard_take(switchboard *board, uint32_t rank);
void switchboard_hang_up(const mw_links *links);

/* The bytes that have been posted over these links. */
size_t switchboard_sent(const mw_links *links);

#endif
