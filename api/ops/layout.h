/* Where a tensor's elements lie in its storage. */
#ifndef MW_API_OPS_LAYOUT_H
#define MW_API_OPS_LAYOUT_H

#include <milkweed/value.h>

/* Strides and the offset count elements. Strides are never negative, and elements share a place
 * only along a stride of 0. */
typedef struct mw_layout {
    mw_dtype dtype;
    uint32_t dims;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    int64_t strides[MW_ARRAY_DIMS_MAX];
    int64_t offset;
} mw_layout;

/* The product of a tensor's sizes, zeros aside, is at most this: no index or byte count overflows.
 */
#define MW_ELEMENTS_MAX (INT64_C(1) << 48)

/* A dense row-major layout. Checks the dtype and sizes, which may come from outside. */
MW_CHECK mw_status mw_layout_init(mw_layout *layout, int64_t dtype, size_t dims,
                                  const int64_t *sizes, mw_error *err);

/* The dense layout that has the dtype and sizes of `like`. */
mw_layout mw_layout_dense(const mw_layout *like);

int64_t mw_layout_count(const mw_layout *layout);
size_t mw_layout_bytes(const mw_layout *layout);
bool mw_layout_is_dense(const mw_layout *layout);

/* Whether BLAS can take the last two dimensions as they lie: by rows or columns, with any pitch. */
bool mw_layout_is_matrix(const mw_layout *layout);

/* Whether several elements share a place, as after expand. */
bool mw_layout_repeats(const mw_layout *layout);

/* For two views of one storage: whether their spans overlap, and whether they are the same view. */
bool mw_layouts_may_meet(const mw_layout *a, const mw_layout *b);
bool mw_layouts_coincide(const mw_layout *a, const mw_layout *b);

bool mw_layouts_have_same_sizes(const mw_layout *a, const mw_layout *b);

/* A negative `dim` counts from the end. A dimension that is not there has the size 1. */
int64_t mw_layout_size(const mw_layout *layout, int64_t dim);

bool mw_layout_broadcasts_to(const mw_layout *from, const mw_layout *to);

/* Grows the sizes of `whole` to hold `part`. Its strides are left for mw_layout_init. */
MW_CHECK mw_status mw_layout_broadcast(mw_layout *whole, const mw_layout *part, mw_error *err);

/* Checks a dimension's number, which counts from the end if it is negative. As in PyTorch, a tensor
 * with no dimensions has a dimension 0 for this purpose. */
MW_CHECK mw_status mw_layout_dim(const mw_layout *layout, int64_t given, uint32_t *dim,
                                 mw_error *err);

/* The same for a number that has been checked. */
static inline uint32_t mw_layout_wrap_dim(const mw_layout *layout, int64_t given) {
    return (uint32_t)(given >= 0 ? given : layout->dims ? given + layout->dims : 0);
}

#define MW_LAYOUT_TEXT_MAX 192

/* Writes, say, "float32[64,784]", and returns `text`. */
char *mw_layout_format(const mw_layout *layout, char text[MW_LAYOUT_TEXT_MAX]);

#endif
