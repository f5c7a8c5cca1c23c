/* Errors that stand in for data. */
#ifndef MW_GPU_ENGINE_POISON_H
#define MW_GPU_ENGINE_POISON_H

#include <milkweed/status.h>
#include <stdint.h>

/* Immutable, and shared by all that it has spread to. */
typedef struct mw_poison {
    uint64_t references;
    uint64_t order; /* the place of its instruction among those that the engine has run */
    mw_error error;
} mw_poison;

/* Never NULL: with no memory left it gives a poison that says so. */
mw_poison *mw_poison_create(const mw_error *error, uint64_t order);
void mw_poison_release(mw_poison *poison);

/* Leaves the earlier of the two in `*held`, which has a reference of its own. Either may be NULL.
 */
void mw_poison_spread(mw_poison **held, mw_poison *poison);

#endif
