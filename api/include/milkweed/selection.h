/* Sets of a shape's members. A selection's text is a union of slices, as in
 * "host=0|host=1,gpu=0:2", or "all", or "none". It is immutable, and has no order but that of the
 * ranks, which count within its shape.
 */
#ifndef MILKWEED_SELECTION_H
#define MILKWEED_SELECTION_H

#include <milkweed/shape.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mw_selection mw_selection;

/* These copy the shape. Slices may overlap, and ranks may repeat. NULL and "" mean "all". */
MW_API MW_CHECK mw_status mw_selection_parse(const mw_shape *shape, const char *text,
                                             mw_selection **selection, mw_error *err);
MW_API MW_CHECK mw_status mw_selection_create(const mw_shape *shape, const uint32_t *ranks,
                                              size_t count, mw_selection **selection,
                                              mw_error *err);
MW_API void mw_selection_destroy(mw_selection *selection);

/* The two must have the same labels and sizes. */
MW_API MW_CHECK mw_status mw_selection_union(const mw_selection *left, const mw_selection *right,
                                             mw_selection **result, mw_error *err);
MW_API MW_CHECK mw_status mw_selection_intersect(const mw_selection *left,
                                                 const mw_selection *right, mw_selection **result,
                                                 mw_error *err);

MW_API const mw_shape *mw_selection_get_shape(const mw_selection *selection);
MW_API uint32_t mw_selection_count(const mw_selection *selection);
MW_API bool mw_selection_has(const mw_selection *selection, uint32_t rank);

/* Raises `*rank` to the next member, unless it is one. False if there is none:
 *     for (uint32_t rank = 0; mw_selection_next(selection, &rank); rank++) */
MW_API bool mw_selection_next(const mw_selection *selection, uint32_t *rank);

/* Visits slices that have each member exactly once between them, until a visit fails. `on` is text
 * for mw_mesh_slice, and lasts until the visitor returns. */
typedef mw_status mw_slice_visitor(const char *on, void *context, mw_error *err);
MW_API MW_CHECK mw_status mw_selection_each_slice(const mw_selection *selection,
                                                  mw_slice_visitor *visitor, void *context,
                                                  mw_error *err);

/* The union of those slices as text, which the caller frees. Equal selections have equal texts. */
MW_API MW_CHECK mw_status mw_selection_format(const mw_selection *selection, char **text,
                                              mw_error *err);

#ifdef __cplusplus
}
#endif
#endif
