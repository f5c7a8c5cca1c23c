/* The arithmetic of reductions, in host memory. Sizes are in bytes. */
#ifndef MW_GPU_COLLECTIVE_COMBINE_H
#define MW_GPU_COLLECTIVE_COMBINE_H

#include <milkweed/reduction.h>
#include <milkweed/value.h>

/* `out` may be `left` or `right`. An average is a sum until mw_combine_finish. */
void mw_combine(mw_dtype dtype, mw_reduction reduction, void *out, const void *left,
                const void *right, size_t size);
void mw_combine_finish(mw_dtype dtype, mw_reduction reduction, uint32_t members, void *data,
                       size_t size);

#endif
