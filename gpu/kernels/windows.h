/* What the operations on sliding windows do for one element of their dense result. That is taken as
 * rows of the plan's `width`, so that a CPU divides once a row. */
#ifndef MW_GPU_KERNELS_WINDOWS_H
#define MW_GPU_KERNELS_WINDOWS_H

#include "gpu/kernels/tally.h"

typedef struct mw_window_row {
    int64_t image;
    int64_t y;
    int64_t tap_y, tap_x; /* unfold's place within a window */
    int64_t start;        /* in the result */
} mw_window_row;

MW_SHARED mw_window_row mw_window_row_of(const mw_windows *plan, int64_t row) {
    int64_t tap = row / plan->height % plan->taps;
    mw_window_row r = {row / plan->height / plan->taps, row % plan->height,
                       tap / plan->across.kernel, tap % plan->across.kernel, row * plan->width};
    return r;
}

/* Where in the image a window's tap is, or -1 if that is padding. */
MW_SHARED int64_t mw_window_pixel(const mw_window_axis *axis, int64_t window, int64_t tap) {
    int64_t pixel = window * axis->stride + tap * axis->dilation - axis->padding;
    return pixel >= 0 && pixel < axis->size ? pixel : -1;
}

/* The window whose tap is at a pixel, or -1 if there is none. */
MW_SHARED int64_t mw_window_over(const mw_window_axis *axis, int64_t pixel, int64_t tap) {
    int64_t reach = pixel + axis->padding - tap * axis->dilation;
    int64_t window = axis->stride == 1 ? reach : reach / axis->stride;
    return reach >= 0 && window * axis->stride == reach && window < axis->windows ? window : -1;
}

MW_SHARED void mw_unfold_element(const mw_windows *plan, mw_window_row row, int64_t column) {
    const mw_elements *e = &plan->elements;
    int64_t y = mw_window_pixel(&plan->down, row.y, row.tap_y);
    int64_t x = mw_window_pixel(&plan->across, column, row.tap_x);
    if (y < 0 || x < 0)
        mw_store_f32(e->data[0], e->dtypes[0], row.start + column, 0);
    else
        mw_move_element(e, row.start + column,
                        (row.image * plan->down.size + y) * plan->across.size + x);
}

/* Each pixel collects from the windows over it, so no two threads write to one. */
MW_SHARED void mw_fold_element(const mw_windows *plan, mw_window_row row, int64_t column) {
    const mw_elements *e = &plan->elements;
    double sum = 0;
    for (int64_t tap_y = 0; tap_y < plan->down.kernel; tap_y++) {
        int64_t y = mw_window_over(&plan->down, row.y, tap_y);
        for (int64_t tap_x = 0; y >= 0 && tap_x < plan->across.kernel; tap_x++) {
            int64_t x = mw_window_over(&plan->across, column, tap_x);
            int64_t plane = (row.image * plan->down.kernel + tap_y) * plan->across.kernel + tap_x;
            int64_t at = (plane * plan->down.windows + y) * plan->across.windows + x;
            sum += x < 0 ? 0 : mw_load_f64(e->data[1], e->dtypes[1], at);
        }
    }
    mw_store_f64(e->data[0], e->dtypes[0], row.start + column, sum);
}

/* As in PyTorch, the first of equals wins, but the last NaN. A dilated window can miss the image
 * altogether, and then its index is out of range. */
MW_SHARED void mw_max_pool_element(const mw_windows *plan, mw_window_row row, int64_t column) {
    const mw_elements *e = &plan->elements;
    int64_t image = row.image * plan->down.size * plan->across.size;
    int64_t best = -1;
    uint64_t best_key = 0;
    for (int64_t tap_y = 0; tap_y < plan->down.kernel; tap_y++) {
        int64_t y = mw_window_pixel(&plan->down, row.y, tap_y);
        for (int64_t tap_x = 0; y >= 0 && tap_x < plan->across.kernel; tap_x++) {
            int64_t x = mw_window_pixel(&plan->across, column, tap_x);
            if (x < 0)
                continue;
            int64_t pixel = y * plan->across.size + x;
            uint64_t key = mw_order_key(e->data[1], e->dtypes[1], image + pixel, false, false);
            if (best < 0 || key > best_key || (key == UINT64_MAX && mw_is_floating(e->dtypes[1]))) {
                best = pixel;
                best_key = key;
            }
        }
    }
    ((int64_t *)e->data[0])[row.start + column] = best;
}

/* The operation, its element's function and its planner. */
#define MW_WINDOW_KERNELS(X)                                                                       \
    X(unfold, mw_unfold_element, mw_plan_unfold)                                                   \
    X(fold, mw_fold_element, mw_plan_fold)                                                         \
    X(_max_pool2d_indices, mw_max_pool_element, mw_plan_pool)

#endif
