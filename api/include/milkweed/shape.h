/* The shape of a mesh: labelled dimensions, whose members are ranked in row-major order. */
#ifndef MILKWEED_SHAPE_H
#define MILKWEED_SHAPE_H

#include <milkweed/status.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Immutable, and lent by the mesh, value mesh or actor that has it. */
typedef struct mw_shape mw_shape;

/* The number of members: 1 when there are no dimensions. */
MW_API uint32_t mw_shape_count(const mw_shape *shape);
MW_API size_t mw_shape_dims(const mw_shape *shape);

/* These give NULL or 0 for a dimension that the shape lacks. */
MW_API const char *mw_shape_label(const mw_shape *shape, size_t dim);
MW_API uint32_t mw_shape_size(const mw_shape *shape, size_t dim);
MW_API uint32_t mw_shape_coordinate(const mw_shape *shape, uint32_t rank, size_t dim);

/* The dimension that has `label`. */
MW_API MW_CHECK mw_status mw_shape_find(const mw_shape *shape, const char *label, size_t *dim,
                                        mw_error *err);

/* Room for any text that the next two functions write. */
#define MW_SHAPE_TEXT_MAX 336

/* These write the sizes, as in "host=2,gpu=4", or a member's point, as in "host=1,gpu=0", and
 * return `text`. */
MW_API char *mw_shape_format(const mw_shape *shape, char text[MW_SHAPE_TEXT_MAX]);
MW_API char *mw_shape_format_point(const mw_shape *shape, uint32_t rank,
                                   char text[MW_SHAPE_TEXT_MAX]);

#ifdef __cplusplus
}
#endif
#endif
