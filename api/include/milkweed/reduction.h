/* How a collective combines its members' tensors. */
#ifndef MILKWEED_REDUCTION_H
#define MILKWEED_REDUCTION_H

/* The numbers are those of an instruction's `reduction` attribute, and never change. */
typedef enum mw_reduction {
    MW_SUM = 0,
    MW_AVG = 1,
    MW_PROD = 2,
    MW_MIN = 3,
    MW_MAX = 4,
} mw_reduction;

#endif
