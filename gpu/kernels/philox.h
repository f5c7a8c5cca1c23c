/* Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011). */
#ifndef MW_GPU_KERNELS_PHILOX_H
#define MW_GPU_KERNELS_PHILOX_H

#include "gpu/kernels/access.h"

typedef struct mw_philox_words {
    uint32_t a, b, c, d;
} mw_philox_words;

MW_SHARED mw_philox_words mw_philox(mw_philox_words counter, uint64_t key) {
    uint32_t low_key = (uint32_t)key;
    uint32_t high_key = (uint32_t)(key >> 32);
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xD2511F53 * counter.a;
        uint64_t second = (uint64_t)0xCD9E8D57 * counter.c;
        counter.a = (uint32_t)(second >> 32) ^ counter.b ^ low_key;
        counter.b = (uint32_t)second;
        counter.c = (uint32_t)(first >> 32) ^ counter.d ^ high_key;
        counter.d = (uint32_t)first;
        low_key += 0x9E3779B9;
        high_key += 0xBB67AE85;
    }
    return counter;
}

/* Each element has a counter of its own: 48 bits of index, 48 of the draw's number, and the rank.
 * So its value depends neither on the tensor's size nor on how the work is divided. */
MW_SHARED mw_philox_words mw_draw_bits(const mw_draw *draw, int64_t index) {
    mw_philox_words counter = {(uint32_t)index,
                               (uint32_t)(index >> 32) | (uint32_t)(draw->number >> 32) << 16,
                               (uint32_t)draw->number, draw->rank};
    return mw_philox(counter, draw->seed);
}

#endif
