/* What one sender owes each actor of a mesh. It may send to an actor while that is below its
 * limit, whatever the message's size, so that no message is too large to ever go. */
#ifndef MW_API_WINDOW_H
#define MW_API_WINDOW_H

#include "api/region.h"

#include <stddef.h>

typedef struct mw_window {
    uint64_t *owed; /* by rank */
    uint64_t limit;
    uint32_t ranks;
    uint32_t full; /* how many ranks are at the limit */
} mw_window;

MW_CHECK mw_status mw_window_init(mw_window *window, uint32_t ranks, uint64_t limit, mw_error *err);
void mw_window_clear(mw_window *window);

/* Whether every member of the region has room. If not, `rank` is one that has none. */
bool mw_window_open(const mw_window *window, const mw_region *region, uint32_t *rank);
void mw_window_charge(mw_window *window, const mw_region *region, uint64_t bytes);
void mw_window_credit(mw_window *window, const mw_region *region, uint64_t bytes);

#endif
