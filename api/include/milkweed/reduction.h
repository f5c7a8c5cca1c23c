/* How a collective combines its members' tensors. */
#ifndef MILKWEED_REDUCTION_H
#define MILKWEED_REDUCTION_H

/* The numbers are those of an instruction's `reduction` attribute, and never change. C lets an
 * mw_reducer pass for one of these, so a number means the same in both or is refused here. */
typedef enum mw_reduction {
    MW_SUM = 1,
    MW_MIN = 2,
    MW_MAX = 3,
    MW_AVG = 6,
    MW_PROD = 7,
} mw_reduction;

#endif
