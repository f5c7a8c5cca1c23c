/* Sets of dtypes, and PyTorch's rules for mixing them. */
#ifndef MW_API_OPS_DTYPES_H
#define MW_API_OPS_DTYPES_H

#include <milkweed/value.h>

/* A set has a bit for each dtype. */
enum {
    MW_HALVES = 1 << MW_FLOAT16 | 1 << MW_BFLOAT16,
    MW_FLOATING = 1 << MW_FLOAT32 | 1 << MW_FLOAT64 | MW_HALVES,
    MW_INDICES = 1 << MW_INT32 | 1 << MW_INT64,
    MW_INTEGRAL = MW_INDICES | 1 << MW_UINT8 | 1 << MW_BOOL8,
    MW_NUMERIC = MW_FLOATING | MW_INDICES | 1 << MW_UINT8,
};

static inline bool mw_dtype_in(mw_dtype dtype, unsigned set) {
    return set >> dtype & 1;
}

/* Says, as in "floating-point", what one of the sets above holds. 0 is the set of all. */
const char *mw_dtypes_name(unsigned set);

/* The least dtype that holds both. Either may be 0, for none. */
mw_dtype mw_dtype_promote(mw_dtype a, mw_dtype b);

/* The same where `minor` counts only if it is of a higher kind: bool, integer, floating-point. */
mw_dtype mw_dtype_promote_minor(mw_dtype major, mw_dtype minor);

/* Whether a result may be written to a tensor of the dtype `to`, which is of no lower a kind. */
bool mw_dtype_can_cast(mw_dtype from, mw_dtype to);

#endif
