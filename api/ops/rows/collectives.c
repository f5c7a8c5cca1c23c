/* What other ranks take part in. N is the number of members that differ only in `over`. */
#include "api/ops/rows/rows.h"

#include <milkweed/reduction.h>

mw_status mw_check_reduction(int64_t reduction, mw_dtype dtype, mw_error *err) {
    if (reduction != MW_SUM && reduction != MW_MIN && reduction != MW_MAX && reduction != MW_AVG &&
        reduction != MW_PROD)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%" PRId64 " is not a reduction", reduction);
    if (reduction == MW_AVG && !mw_dtype_in(dtype, MW_FLOATING))
        return MW_FAIL(err, MW_WRONG_DTYPE, "an average must be floating-point");
    return MW_OK;
}

static mw_status infer_all_reduce(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(mw_check_reduction(args->ints[0], DTYPE(ARG(0)), err));
    return mw_infer_like_first(args, results, err);
}

static bool picks_an_extreme(const mw_op_args *args) {
    return args->ints[0] == MW_MIN || args->ints[0] == MW_MAX;
}

/* The gradient is that of the sum of all ranks' outputs. Ranks that tie for an extreme share it.
 * A collective's rule emits exactly one collective, which a rank that has failed relies on. */
static mw_symbol *all_reduce_gradient(mw_builder *b, mw_backward *back, size_t input) {
    const mw_op_args *args = back->args;
    if (args->ints[0] == MW_SUM || args->ints[0] == MW_AVG)
        return EMIT("all_reduce", IN(GRAD), SAME_INTS(args), .over = args->over);
    if (args->ints[0] == MW_PROD)
        return REFUSE(MW_UNSUPPORTED, "a product over ranks has no gradient");
    mw_symbol *wins = OP("eq", SAVED(input), RESULT);
    mw_symbol *both = EMIT("stack", IN(GRAD, wins), INTS(0));
    both = EMIT("all_reduce", IN(both), INTS(MW_SUM), .over = args->over);
    mw_symbol *winners = EMIT("select", IN(both), INTS(0, 1));
    return OP("mul", OP("div", EMIT("select", IN(both), INTS(0, 0)), winners), wins);
}

static mw_status count_members(const mw_op_args *args, int64_t *members, mw_error *err) {
    uint32_t dims;
    MW_TRY(mw_op_read_over(args->mesh, args->over, &dims, err));
    *members = 1;
    for (size_t dim = 0; dim < mw_shape_dims(args->mesh); dim++)
        *members *= dims >> dim & 1 ? mw_shape_size(args->mesh, dim) : 1;
    return MW_OK;
}

static mw_status infer_all_to_all(const mw_op_args *args, mw_layout *results, mw_error *err) {
    int64_t members;
    MW_TRY(count_members(args, &members, err));
    if (!DIMS(ARG(0)) || SIZE(ARG(0), 0) != members)
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "the first size must be %" PRId64
                       ", the number of members that it is scattered over",
                       members);
    return mw_infer_like_first(args, results, err);
}

static mw_status infer_reduce_scatter(const mw_op_args *args, mw_layout *results, mw_error *err) {
    const mw_layout *self = &ARG(0)->layout;
    MW_TRY(mw_check_reduction(args->ints[0], self->dtype, err));
    MW_TRY(infer_all_to_all(args, results, err));
    return mw_layout_init(results, self->dtype, self->dims - 1, self->sizes + 1, err);
}

static mw_status infer_all_gather(const mw_op_args *args, mw_layout *results, mw_error *err) {
    const mw_layout *self = &ARG(0)->layout;
    int64_t sizes[1 + MW_ARRAY_DIMS_MAX];
    MW_TRY(count_members(args, sizes, err));
    memcpy(sizes + 1, self->sizes, sizeof self->sizes);
    return mw_layout_init(results, self->dtype, self->dims + 1, sizes, err);
}

/* No rank knows how many tie for an extreme, and there is only one collective to find out with. So
 * each gives all of its input, with its gradient as a last row, to all the others. */
static mw_symbol *share_among_winners(mw_builder *b, mw_backward *back, mw_symbol *self) {
    int64_t members = SIZE(self, 0);
    mw_symbol *own = EMIT("cat", IN(self, EMIT("unsqueeze", IN(GRAD), INTS(0))), INTS(0));
    mw_symbol *all = EMIT("all_gather", IN(own), .over = back->args->over);
    mw_symbol *inputs = EMIT("narrow", IN(all), INTS(1, 0, members));
    mw_symbol *extreme =
        EMIT(back->args->ints[0] == MW_MIN ? "amin" : "amax", IN(inputs), INTS(false, 0));
    mw_symbol *winners = EMIT("sum", IN(OP("eq", inputs, extreme)), INTS(false, 0));
    mw_symbol *share = OP("div", EMIT("select", IN(all), INTS(1, members)), winners);
    return OP("mul", share, OP("eq", self, extreme));
}

static mw_symbol *reduce_scatter_gradient(mw_builder *b, mw_backward *back, size_t input) {
    const mw_op_args *args = back->args;
    if (args->ints[0] == MW_PROD)
        return REFUSE(MW_UNSUPPORTED, "a product over ranks has no gradient");
    if (picks_an_extreme(args))
        return share_among_winners(b, back, SAVED(input));
    mw_symbol *all = EMIT("all_gather", IN(GRAD), .over = args->over);
    return args->ints[0] == MW_AVG ? OP("div", all, INTEGER(SIZE(SAVED(input), 0))) : all;
}

GRADIENT(all_gather_gradient,
         EMIT("reduce_scatter", IN(GRAD), INTS(MW_SUM), .over = back->args->over))
GRADIENT(all_to_all_gradient, EMIT("all_to_all", IN(GRAD), .over = back->args->over))

/* clang-format off */
#define COLLECTIVE MW_CLASS_MESH, MW_OP_COLLECTIVE, .inputs = {"self"}, .meshwise = true, .dense = FIRST

const mw_op mw_collective_ops[] = {
    {"all_reduce", "Combines the shards of the ranks that differ only in `over`", COLLECTIVE,
     .ints = {"reduction"}, .infer = infer_all_reduce, .in_place = true,
     .gradient = all_reduce_gradient, .saves = {FIRST | OUTPUT}, .saves_if = picks_an_extreme},
    {"reduce_scatter", "Combines N shards of [N, rest], and leaves each rank its own [rest]",
     COLLECTIVE, .ints = {"reduction"}, .infer = infer_reduce_scatter,
     .gradient = reduce_scatter_gradient, .saves = {FIRST}, .saves_if = picks_an_extreme},
    {"all_gather", "Stacks N ranks' shards along a new first dimension", COLLECTIVE,
     .infer = infer_all_gather, .gradient = all_gather_gradient},
    {"all_to_all", "Gives rank i row i of each of N ranks' [N, rest]", COLLECTIVE,
     .infer = infer_all_to_all, .gradient = all_to_all_gradient},
    {0},
};
/* clang-format on */
