/* Stands in for the kernel's descriptors: the sockets to launchers and procs, and lanes' bells.
 * The agent uses them through the wrapped system calls. */
#ifndef MW_TESTS_SIM_DESCRIPTORS_H
#define MW_TESTS_SIM_DESCRIPTORS_H

#include <stdbool.h>

/* One that only carries `object`. close ends it, when each copy has been closed. */
int sim_descriptor_create(void *object, void (*destroy)(void *object));
int sim_descriptor_copy(int fd);
void *sim_descriptor_get_object(int fd);

/* Wakes the loop that watches it, in a later step. */
void sim_descriptor_ring(int fd);

/* Whether a socket has a packet, or has ended. */
bool sim_descriptor_is_readable(int fd);

void sim_descriptors_check_closed(void);

#endif
