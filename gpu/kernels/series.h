/* The factories whose elements depend on their index alone: arange, and the random ones. */
#ifndef MW_GPU_KERNELS_SERIES_H
#define MW_GPU_KERNELS_SERIES_H

#include "gpu/kernels/philox.h"
#include "gpu/kernels/plan.h"

/* The dtype comes apart from the plan so that a caller can make it a constant. */

MW_SHARED void mw_arange_element(const mw_series *s, mw_dtype dtype, int64_t index) {
    if (mw_is_floating(dtype))
        mw_store_f64(s->data, dtype, index, s->first.f64 + (double)index * s->second.f64);
    else
        mw_store_i64(s->data, dtype, index,
                     (int64_t)((uint64_t)s->first.i64 + (uint64_t)index * (uint64_t)s->second.i64));
}

MW_SHARED mw_philox_words mw_series_bits(const mw_series *s, int64_t index) {
    int64_t place = s->window.offset;
    for (uint32_t dim = s->window.dims; dim > 1; dim--) {
        place += index % s->window.sizes[dim - 1] * s->window.strides[dim - 1];
        index /= s->window.sizes[dim - 1];
    }
    return mw_draw_bits(&s->draw, place + (s->window.dims ? index * s->window.strides[0] : index));
}

/* A value as the dtype holds it. */
MW_SHARED double mw_rounded(mw_dtype dtype, double value) {
    if (dtype == MW_FLOAT16)
        return MW_WIDEN_FLOAT16(MW_NARROW_FLOAT16((float)value));
    if (dtype == MW_BFLOAT16)
        return MW_WIDEN_BFLOAT16(MW_NARROW_BFLOAT16((float)value));
    return dtype == MW_FLOAT32 ? (float)value : value;
}

/* Rounding can reach `high`, which is left out. Halves keep the range from overflowing. */
MW_SHARED void mw_uniform_element(const mw_series *s, mw_dtype dtype, int64_t index) {
    mw_philox_words bits = mw_series_bits(s, index);
    double low = s->first.f64;
    double high = s->second.f64;
    double unit = (int32_t)(bits.a >> 8) * 0x1p-24;
    unit += dtype == MW_FLOAT64 ? (int32_t)(bits.b >> 3) * 0x1p-53 : 0;
    double value = mw_rounded(dtype, 2 * (low / 2 + unit * (high / 2 - low / 2)));
    mw_store_f64(s->data, dtype, index, value < mw_rounded(dtype, high) ? value : low);
}

/* Box and Muller's method, in float64 so that maths libraries' differences round away. */
MW_SHARED void mw_normal_element(const mw_series *s, mw_dtype dtype, int64_t index) {
    mw_philox_words bits = mw_series_bits(s, index);
    double radius = sqrt(-2 * log((bits.a + 1.0) * 0x1p-32));
    double angle = bits.b * (2 * M_PI * 0x1p-32);
    mw_store_f64(s->data, dtype, index, s->first.f64 + s->second.f64 * radius * cos(angle));
}

MW_SHARED void mw_randint_element(const mw_series *s, mw_dtype dtype, int64_t index) {
    mw_philox_words bits = mw_series_bits(s, index);
    uint64_t low = (uint64_t)s->first.i64;
    uint64_t offset = ((uint64_t)bits.a << 32 | bits.b) % ((uint64_t)s->second.i64 - low);
    mw_store_i64(s->data, dtype, index, (int64_t)(low + offset));
}

#define MW_SERIES_KERNELS(X) X(arange) X(uniform) X(normal) X(randint)

#endif
