/* Blocks of a row-major array: a start and a size in each dimension. */
#ifndef MW_API_BLOCK_H
#define MW_API_BLOCK_H

#include <milkweed/value.h>

typedef struct mw_block {
    int64_t starts[MW_ARRAY_DIMS_MAX];
    int64_t sizes[MW_ARRAY_DIMS_MAX];
} mw_block;

/* Any range of an array's elements is at most 2 x `dims` blocks. This finds the first of those for
 * `count` elements from the `first`, and returns how many it holds. The range must be within the
 * array, and not empty. */
int64_t mw_block_cut(size_t dims, const int64_t *sizes, int64_t first, int64_t count,
                     mw_block *block);

/* Fails unless the range is within `total` elements. A `*count` of -1 becomes all that follow. */
MW_CHECK mw_status mw_range_check(int64_t total, int64_t first, int64_t *count, mw_error *err);

/* For sizes that have been checked. */
static inline int64_t mw_count_elements(size_t dims, const int64_t *sizes) {
    int64_t count = 1;
    for (size_t dim = 0; dim < dims; dim++)
        count *= sizes[dim];
    return count;
}

/* The elements of the next piece, if `left` remain and a piece has at most `bytes`. */
static inline int64_t mw_count_piece(mw_dtype dtype, int64_t left, size_t bytes) {
    int64_t most = (int64_t)(bytes / mw_dtype_size(dtype));
    return left < most ? left : most;
}

#endif
