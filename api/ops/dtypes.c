#include "api/ops/dtypes.h"

static const struct {
    int kind;
    int rank;
} ladder[] = {
    [MW_BOOL8] = {1, 1},   [MW_UINT8] = {2, 2},    [MW_INT32] = {2, 3},   [MW_INT64] = {2, 4},
    [MW_FLOAT16] = {3, 5}, [MW_BFLOAT16] = {3, 5}, [MW_FLOAT32] = {3, 6}, [MW_FLOAT64] = {3, 7},
};

const char *mw_dtypes_name(unsigned set) {
    switch (set) {
    case MW_FLOATING:
        return "floating-point";
    case MW_INDICES:
        return "int32 or int64";
    case MW_INTEGRAL:
        return "integer or bool";
    case MW_NUMERIC:
        return "numeric";
    default:
        return "any";
    }
}

mw_dtype mw_dtype_promote(mw_dtype a, mw_dtype b) {
    /* Neither of the 16-bit formats holds the other. */
    if (a != b && ladder[a].rank == ladder[b].rank)
        return MW_FLOAT32;
    return ladder[a].rank > ladder[b].rank ? a : b;
}

mw_dtype mw_dtype_promote_minor(mw_dtype major, mw_dtype minor) {
    return ladder[minor].kind > ladder[major].kind ? minor : major;
}

bool mw_dtype_can_cast(mw_dtype from, mw_dtype to) {
    return ladder[from].kind <= ladder[to].kind;
}
