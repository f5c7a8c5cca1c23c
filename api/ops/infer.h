/* The rules for shapes and dtypes that the table's rows share. */
#ifndef MW_API_OPS_INFER_H
#define MW_API_OPS_INFER_H

#include "api/ops/op.h"

/* infer.c: results that have a storage of their own, and operations in place. */
mw_inference mw_infer_full, mw_infer_uniform, mw_infer_normal, mw_infer_put;
mw_inference mw_infer_broadcast, mw_infer_comparison, mw_infer_to, mw_infer_in_place;
mw_inference mw_infer_reduction, mw_infer_argmax, mw_infer_along_dim, mw_infer_index_select;
mw_inference mw_infer_matmul, mw_infer_linear;
mw_inference mw_infer_cross_entropy, mw_infer_cross_entropy_backward, mw_infer_all_reduce;

/* views.c */
mw_inference mw_infer_alias, mw_infer_slice, mw_infer_transpose, mw_infer_view;

#endif
