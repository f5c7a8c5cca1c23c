/* Errors that stand in for data. */
#ifndef MW_GPU_ENGINE_POISON_H
#define MW_GPU_ENGINE_POISON_H

#include <milkweed/status.h>
#include <stdint.h>

/* The instruction that an error is blamed on. */
typedef struct mw_origin {
    uint64_t order;
    const char *op;
    const char *file;
    uint32_t line;
} mw_origin;

/* A copy that outlasts the instruction. Not movable. */
typedef struct mw_kept_origin {
    mw_origin origin;
    char op[32];
    char file[96];
} mw_kept_origin;

void mw_origin_keep(mw_kept_origin *kept, const mw_origin *origin);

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
