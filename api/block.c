#include "api/block.h"

#include <inttypes.h>

int64_t mw_block_cut(size_t dims, const int64_t *sizes, int64_t first, int64_t count,
                     mw_block *block) {
    int64_t held = 1;
    bool whole = true; /* in every later dimension */
    for (size_t dim = dims; dim-- > 0;) {
        int64_t start = block->starts[dim] = first % sizes[dim];
        int64_t wanted = whole ? count / held : 1;
        block->sizes[dim] = wanted < sizes[dim] - start ? wanted : sizes[dim] - start;
        whole = whole && block->sizes[dim] == sizes[dim];
        held *= block->sizes[dim];
        first /= sizes[dim];
    }
    return held;
}

mw_status mw_range_check(int64_t total, int64_t first, int64_t *count, mw_error *err) {
    if (first < 0 || first > total)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "element %" PRId64 " is not within the shard's %" PRId64, first, total);
    if (*count < -1 || *count > total - first)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "%" PRId64 " elements from %" PRId64
                       " on are not within the shard's %" PRId64,
                       *count, first, total);
    if (*count == -1)
        *count = total - first;
    return MW_OK;
}
