/* Shapes from the inside: labels over a region. */
#ifndef MW_API_SHAPE_H
#define MW_API_SHAPE_H

#include "api/region.h"

#include <milkweed/shape.h>

#define MW_LABEL_MAX 31

/* The public functions see the labels and sizes. The region also says which ranks of the whole
 * mesh a slice has. A zeroed shape is one member. */
struct mw_shape {
    mw_region region;
    char labels[MW_DIMS_MAX][MW_LABEL_MAX + 1];
};

/* Adds a last dimension to a shape that is not a slice. */
MW_CHECK mw_status mw_shape_append(mw_shape *shape, const char *label, int64_t size, mw_error *err);

/* Reads sizes, as in "host=2,gpu=4". */
MW_CHECK mw_status mw_shape_parse(mw_shape *shape, const char *text, mw_error *err);

/* Narrows by indices and ranges, as in "host=0,gpu=1:3". `slice` may be `shape`. */
MW_CHECK mw_status mw_shape_slice(const mw_shape *shape, const char *on, mw_shape *slice,
                                  mw_error *err);

/* These give the same members in the same order under other dimensions. `out` may be `shape`. */

/* Divides a dimension into several, as in "dp,pp=4", where one size may be left to be inferred. */
MW_CHECK mw_status mw_shape_split(const mw_shape *shape, const char *label, const char *into,
                                  mw_shape *out, mw_error *err);

/* Merges all dimensions into one. The ranks must be evenly spaced. */
MW_CHECK mw_status mw_shape_flatten(const mw_shape *shape, const char *label, mw_shape *out,
                                    mw_error *err);
MW_CHECK mw_status mw_shape_rename(const mw_shape *shape, const char *label, const char *new_label,
                                   mw_shape *out, mw_error *err);

/* Makes a slice a whole shape of the same sizes, numbered from 0. */
void mw_shape_renumber(mw_shape *shape);

#endif
