/* Which bytes of a file have been written. Its memory grows with the gaps, not with the file. A
 * zeroed one is empty. */
#ifndef MW_API_FILES_COVERAGE_H
#define MW_API_FILES_COVERAGE_H

#include <milkweed/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct mw_stretch {
    int64_t begin, end;
} mw_stretch;

typedef struct mw_coverage {
    mw_stretch *stretches;
    size_t count, capacity;
} mw_coverage;

void mw_coverage_clear(mw_coverage *coverage);

/* The stretch is not empty, and may overlap others. */
MW_CHECK mw_status mw_coverage_add(mw_coverage *coverage, mw_stretch added, mw_error *err);

/* Sorts the stretches, and joins those that touch. */
void mw_coverage_merge(mw_coverage *coverage);

/* Finds the first bytes of `wanted` that a merged coverage lacks, if there are any. */
bool mw_coverage_find_gap(const mw_coverage *coverage, mw_stretch wanted, mw_stretch *gap);

#endif
