#include "api/files/coverage.h"

#include "api/status.h"

#include <milkweed/tensor_file.h>
#include <stdlib.h>

void mw_coverage_clear(mw_coverage *coverage) {
    free(coverage->stretches);
    *coverage = (mw_coverage){0};
}

/* Extends the last of `count` stretches if `next` begins within it or at its end. */
static bool absorb(mw_stretch *stretches, size_t count, mw_stretch next) {
    mw_stretch *last = count ? &stretches[count - 1] : NULL;
    if (!last || next.begin < last->begin || next.begin > last->end)
        return false;
    if (next.end > last->end)
        last->end = next.end;
    return true;
}

static int compare_begins(const void *left, const void *right) {
    const mw_stretch *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

void mw_coverage_merge(mw_coverage *coverage) {
    if (!coverage->count)
        return;
    qsort(coverage->stretches, coverage->count, sizeof *coverage->stretches, compare_begins);
    size_t kept = 0;
    for (size_t i = 0; i < coverage->count; i++)
        if (!absorb(coverage->stretches, kept, coverage->stretches[i]))
            coverage->stretches[kept++] = coverage->stretches[i];
    coverage->count = kept;
}

/* Leaves half the room free, so that the sorts cost each addition a logarithm and no more. */
static mw_status make_room(mw_coverage *coverage, mw_error *err) {
    mw_coverage_merge(coverage);
    if (coverage->capacity && coverage->count <= coverage->capacity / 2)
        return MW_OK;
    if (coverage->count > MW_WRITTEN_STRETCHES_MAX)
        return MW_FAIL(err, MW_TOO_LARGE,
                       "more than %d separate stretches of it are written: write neighbours closer "
                       "together in time",
                       MW_WRITTEN_STRETCHES_MAX);
    size_t capacity = coverage->capacity ? 2 * coverage->capacity : 64;
    mw_stretch *stretches = realloc(coverage->stretches, capacity * sizeof *stretches);
    if (!stretches)
        return MW_FAIL_MEMORY(err);
    coverage->stretches = stretches;
    coverage->capacity = capacity;
    return MW_OK;
}

mw_status mw_coverage_add(mw_coverage *coverage, mw_stretch added, mw_error *err) {
    if (absorb(coverage->stretches, coverage->count, added))
        return MW_OK;
    if (coverage->count == coverage->capacity)
        MW_TRY(make_room(coverage, err));
    coverage->stretches[coverage->count++] = added;
    return MW_OK;
}

bool mw_coverage_find_gap(const mw_coverage *coverage, mw_stretch wanted, mw_stretch *gap) {
    /* Finds the first stretch that begins after `wanted` does. */
    size_t low = 0, high = coverage->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (coverage->stretches[middle].begin <= wanted.begin)
            low = middle + 1;
        else
            high = middle;
    }
    *gap = wanted;
    if (low > 0 && coverage->stretches[low - 1].end > gap->begin)
        gap->begin = coverage->stretches[low - 1].end;
    if (low < coverage->count && coverage->stretches[low].begin < gap->end)
        gap->end = coverage->stretches[low].begin;
    return gap->begin < gap->end;
}
