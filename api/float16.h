/* The two 16-bit floating-point formats, to and from float. Rounding is to nearest, ties to even.
 */
#ifndef MW_API_FLOAT16_H
#define MW_API_FLOAT16_H

#include <stdint.h>
#include <string.h>

static inline float mw_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t mw_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float mw_bfloat16_widen(uint16_t half) {
    return mw_float_from_bits((uint32_t)half << 16);
}

static inline uint16_t mw_bfloat16_narrow(float value) {
    uint32_t bits = mw_float_bits(value);
    if ((bits & 0x7fffffff) > 0x7f800000)
        return (uint16_t)(bits >> 16 | 0x40);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float mw_float16_widen(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    uint32_t shifted = (uint32_t)(half & 0x7fff) << 13;
    if ((half & 0x7c00) == 0x7c00)
        return mw_float_from_bits(sign | 0x7f800000 | shifted);
    /* The product moves the exponent from one bias to the other, for subnormals too. */
    return mw_float_from_bits(sign | mw_float_bits(mw_float_from_bits(shifted) * 0x1p112F));
}

static inline uint16_t mw_float16_narrow(float value) {
    uint32_t sign = mw_float_bits(value) >> 16 & 0x8000;
    uint32_t bits = mw_float_bits(value) & 0x7fffffff;
    if (bits > 0x7f800000)
        return (uint16_t)(sign | 0x7e00);
    if (bits >= mw_float_bits(65520.0F))
        return (uint16_t)(sign | 0x7c00);
    /* Floats next to 0.5 are spaced as float16's subnormals are, so the sum does the rounding. */
    if (bits < mw_float_bits(0x1p-14F))
        return (uint16_t)(sign | (mw_float_bits(mw_float_from_bits(bits) + 0.5F) & 0x7ff));
    return (uint16_t)(sign | (bits - (112U << 23) + 0xfff + (bits >> 13 & 1)) >> 13);
}

#endif
