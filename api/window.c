#include "api/window.h"

#include "api/status.h"

#include <stdlib.h>

mw_status mw_window_init(mw_window *window, uint32_t ranks, uint64_t limit, mw_error *err) {
    *window = (mw_window){calloc(ranks, sizeof *window->owed), limit, ranks, 0};
    return window->owed ? MW_OK : MW_FAIL_MEMORY(err);
}

void mw_window_clear(mw_window *window) {
    free(window->owed);
    *window = (mw_window){0};
}

bool mw_window_open(const mw_window *window, const mw_region *region, uint32_t *rank) {
    for (uint32_t index = window->full ? mw_region_count(region) : 0; index-- > 0;) {
        *rank = mw_region_rank(region, index);
        if (window->owed[*rank] >= window->limit)
            return false;
    }
    return true;
}

static void set_owed(mw_window *window, uint32_t rank, uint64_t owed) {
    window->full -= window->owed[rank] >= window->limit;
    window->full += owed >= window->limit;
    window->owed[rank] = owed;
}

void mw_window_charge(mw_window *window, const mw_region *region, uint64_t bytes) {
    for (uint32_t index = mw_region_count(region); index-- > 0;) {
        uint32_t rank = mw_region_rank(region, index);
        set_owed(window, rank, window->owed[rank] + bytes);
    }
}

void mw_window_credit(mw_window *window, const mw_region *region, uint64_t bytes) {
    for (uint32_t index = mw_region_count(region); index-- > 0;) {
        uint32_t rank = mw_region_rank(region, index);
        set_owed(window, rank, window->owed[rank] > bytes ? window->owed[rank] - bytes : 0);
    }
}
