/* Where a tensor's elements lie in its storage. */
#ifndef MW_API_OPS_LAYOUT_H
#define MW_API_OPS_LAYOUT_H

#include <milkweed/value.h>

/* Strides and the offset count elements. Strides are never negative, and no two elements share a
 * place. */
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

/* Whether BLAS can take a matrix as it lies: row-major or column-major, with any pitch. */
bool mw_layout_is_matrix(const mw_layout *layout);

/* Checks a dimension's number, which counts from the end if it is negative. As in PyTorch, a tensor
 * with no dimensions has a dimension 0 for this purpose. */
MW_CHECK mw_status mw_layout_dim(const mw_layout *layout, int64_t given, uint32_t *dim,
                                 mw_error *err);

#define MW_LAYOUT_TEXT_MAX 192

/* Writes, say, "float32[64,784]", and returns `text`. */
char *mw_layout_format(const mw_layout *layout, char text[MW_LAYOUT_TEXT_MAX]);

#endif
