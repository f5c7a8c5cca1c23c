/* Bytes that differ by place and seed, and a sum that depends on their order. */
#ifndef MW_TESTS_E2E_PATTERN_H
#define MW_TESTS_E2E_PATTERN_H

#include <stdint.h>
#include <stdlib.h>

static inline uint8_t *pattern_create(size_t size, int seed) {
    uint8_t *bytes = malloc(size + 1);
    if (!bytes)
        abort();
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)((i + (size_t)seed) * UINT64_C(0x9e3779b97f4a7c15) >> 56);
    return bytes;
}

static inline int64_t pattern_sum(const uint8_t *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum = sum * 31 + bytes[i];
    return (int64_t)(sum >> 1);
}

#endif
