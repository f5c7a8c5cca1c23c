/* The geometry of sliding windows, which inference and kernels share. */
#ifndef MW_API_OPS_WINDOW_H
#define MW_API_OPS_WINDOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct mw_window_axis {
    int64_t kernel, stride, padding, dilation;
    int64_t size; /* the image's */
    int64_t windows;
} mw_window_axis;

/* `ints` has the first four fields in pairs, of which `axis` 0 is down and 1 across. With
 * `ceil_mode` the last window may hang over the end, if it starts before the padding there. */
static inline mw_window_axis mw_window_axis_of(const int64_t *ints, size_t axis, int64_t size,
                                               bool ceil_mode) {
    mw_window_axis a = {ints[axis], ints[2 + axis], ints[4 + axis], ints[6 + axis], size, 0};
    int64_t slack = size + 2 * a.padding - a.dilation * (a.kernel - 1) - 1;
    slack += ceil_mode ? a.stride - 1 : 0;
    a.windows = slack < 0 ? 0 : slack / a.stride + 1;
    if (ceil_mode && (a.windows - 1) * a.stride >= size + a.padding)
        a.windows--;
    return a;
}

#endif
