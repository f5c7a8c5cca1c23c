/* Other arrangements of the same elements: made of views where they can be, and joined by cat. */
#include "api/ops/rows/rows.h"

static mw_symbol *reshape(mw_builder *b, const mw_op_args *args) {
    mw_layout view;
    CHECK(mw_infer_new_sizes(args, &view, b->err));
    mw_symbol *source = mw_find_view(&ARG(0)->layout, &view) ? ARG(0) : OP("clone", ARG(0));
    return EMIT("view", IN(source), SIZES(&view));
}

DECOMPOSITION(contiguous, mw_layout_is_dense(&ARG(0)->layout) ? ARG(0) : OP("clone", ARG(0)))

static mw_symbol *transpose(mw_builder *b, const mw_op_args *args) {
    int64_t order[MW_ARRAY_DIMS_MAX] = {0, 1, 2, 3, 4, 5, 6, 7};
    uint32_t dims[2];
    for (size_t i = 0; i < 2; i++)
        CHECK(mw_layout_dim(&ARG(0)->layout, args->ints[i], &dims[i], b->err));
    order[dims[0]] = dims[1];
    order[dims[1]] = dims[0];
    return EMIT("permute", IN(ARG(0)), .ints = order, .int_count = DIMS(ARG(0)));
}

static mw_symbol *flatten(mw_builder *b, const mw_op_args *args) {
    const mw_layout *self = &ARG(0)->layout;
    mw_layout flat = {.sizes = {1}};
    uint32_t first, last;
    CHECK(mw_layout_dim(self, args->ints[0], &first, b->err));
    CHECK(mw_layout_dim(self, args->ints[1], &last, b->err));
    if (first > last)
        return REFUSE(MW_WRONG_SHAPE, "start_dim comes after end_dim");
    for (uint32_t dim = 0; dim < self->dims; dim++) {
        if (dim > first && dim <= last)
            flat.sizes[first] *= self->sizes[dim];
        else
            flat.sizes[flat.dims++] = self->sizes[dim];
    }
    flat.dims += !flat.dims;
    return mw_emit_reshape(b, ARG(0), &flat);
}

static mw_symbol *squeeze(mw_builder *b, const mw_op_args *args) {
    const mw_layout *self = &ARG(0)->layout;
    mw_layout kept = {0};
    uint32_t chosen = args->int_count ? 0 : UINT32_MAX;
    for (size_t i = 0; i < args->int_count; i++) {
        uint32_t dim;
        CHECK(mw_layout_dim(self, args->ints[i], &dim, b->err));
        if (chosen >> dim & 1)
            return REFUSE(MW_WRONG_SHAPE, "dimension %u is given twice", dim);
        chosen |= 1U << dim;
    }
    for (uint32_t dim = 0; dim < self->dims; dim++)
        if (self->sizes[dim] != 1 || !(chosen >> dim & 1))
            kept.sizes[kept.dims++] = self->sizes[dim];
    return EMIT("view", IN(ARG(0)), SIZES(&kept));
}

static mw_symbol *unsqueeze(mw_builder *b, const mw_op_args *args) {
    const mw_layout *self = &ARG(0)->layout;
    int64_t sizes[MW_ARRAY_DIMS_MAX + 1];
    uint32_t added;
    CHECK(mw_layout_dim(&(mw_layout){.dims = self->dims + 1}, args->ints[0], &added, b->err));
    for (uint32_t dim = 0; dim <= self->dims; dim++)
        sizes[dim] = dim == added ? 1 : self->sizes[dim - (dim > added)];
    return EMIT("view", IN(ARG(0)), .ints = sizes, .int_count = self->dims + 1);
}

/* Checks the attribute `dim`, which comes first, and gives the size along it. */
static mw_status size_along(const mw_op_args *args, int64_t *size, mw_error *err) {
    uint32_t dim;
    if (!DIMS(ARG(0)))
        return MW_FAIL(err, MW_WRONG_SHAPE, "it takes no tensor without dimensions");
    MW_TRY(mw_layout_dim(&ARG(0)->layout, args->ints[0], &dim, err));
    *size = SIZE(ARG(0), dim);
    return MW_OK;
}

static mw_symbol *narrow(mw_builder *b, const mw_op_args *args) {
    int64_t size;
    CHECK(size_along(args, &size, b->err));
    int64_t start = args->ints[1] + (args->ints[1] < 0 ? size : 0);
    int64_t length = args->ints[2];
    if (start < 0 || length < 0 || length > size - start)
        return REFUSE(MW_WRONG_SHAPE,
                      "%" PRId64 " from %" PRId64 " on is out of range for the size %" PRId64,
                      length, args->ints[1], size);
    return EMIT("slice", IN(ARG(0)), INTS(args->ints[0], start, start + length, 1));
}

static mw_symbol *select_one(mw_builder *b, const mw_op_args *args) {
    mw_symbol *one = EMIT("narrow", IN(ARG(0)), INTS(args->ints[0], args->ints[1], 1));
    return EMIT("squeeze", IN(one), INTS(args->ints[0]));
}

static int64_t divide_up(int64_t count, int64_t by) {
    return count / by + (count % by != 0);
}

/* Arguments that will be refused count as one result. */
static size_t count_split(const mw_op_args *args) {
    int64_t size = SIZE(ARG(0), args->ints[0]);
    return size && args->ints[1] > 0 ? (size_t)divide_up(size, args->ints[1]) : 1;
}

static size_t count_chunks(const mw_op_args *args) {
    int64_t size = SIZE(ARG(0), args->ints[0]);
    if (args->ints[1] < 1)
        return 1;
    return (size_t)(size ? divide_up(size, divide_up(size, args->ints[1])) : args->ints[1]);
}

static size_t count_sizes(const mw_op_args *args) {
    return args->int_count > 1 ? args->int_count - 1 : 1;
}

static mw_symbol *cut_evenly(mw_builder *b, const mw_op_args *args, int64_t length) {
    for (int64_t i = 0; i < (int64_t)args->result_count; i++)
        args->results[i] =
            EMIT("slice", IN(ARG(0)), INTS(args->ints[0], i * length, (i + 1) * length, 1));
    return args->results[0];
}

static mw_symbol *split(mw_builder *b, const mw_op_args *args) {
    int64_t size;
    CHECK(size_along(args, &size, b->err));
    if (args->ints[1] < (size != 0))
        return REFUSE(MW_INVALID_ARGUMENT, "split_size is %" PRId64, args->ints[1]);
    return cut_evenly(b, args, args->ints[1]);
}

static mw_symbol *chunk(mw_builder *b, const mw_op_args *args) {
    int64_t size;
    CHECK(size_along(args, &size, b->err));
    if (args->ints[1] < 1)
        return REFUSE(MW_INVALID_ARGUMENT, "there must be at least 1 chunk");
    return cut_evenly(b, args, divide_up(size, args->ints[1]));
}

static mw_symbol *split_with_sizes(mw_builder *b, const mw_op_args *args) {
    int64_t size;
    int64_t start = 0;
    CHECK(size_along(args, &size, b->err));
    for (size_t i = 1; i < args->int_count && b->status == MW_OK; i++) {
        args->results[i - 1] =
            EMIT("narrow", IN(ARG(0)), INTS(args->ints[0], start, args->ints[i]));
        start += b->status == MW_OK ? args->ints[i] : 0;
    }
    if (start != size || args->int_count == 1)
        return REFUSE(MW_WRONG_SHAPE, "the sizes must add up to %" PRId64, size);
    return args->results[0];
}

static mw_status infer_cat(const mw_op_args *args, mw_layout *results, mw_error *err) {
    int64_t total;
    if (!args->input_count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it needs at least 1 tensor");
    MW_TRY(size_along(args, &total, err));
    mw_layout whole = ARG(0)->layout;
    uint32_t dim = mw_layout_wrap_dim(&whole, args->ints[0]);
    for (size_t i = 1; i < args->input_count; i++) {
        whole.sizes[dim] = SIZE(ARG(i), dim);
        if (!mw_layouts_have_same_sizes(&whole, &ARG(i)->layout))
            return MW_FAIL(err, MW_WRONG_SHAPE,
                           "tensor %zu differs from the first, and not just in dimension %u", i,
                           dim);
        total += whole.sizes[dim];
    }
    whole.sizes[dim] = total;
    return mw_layout_init(results, mw_op_dtype(args), whole.dims, whole.sizes, err);
}

static mw_symbol *cat_gradient(mw_builder *b, mw_backward *back, size_t input) {
    int64_t dim = back->args->ints[0];
    int64_t start = 0;
    for (size_t i = 0; i < input; i++)
        start += SIZE(SAVED(i), dim);
    return EMIT("narrow", IN(GRAD), INTS(dim, start, SIZE(SAVED(input), dim)));
}

static mw_symbol *stack(mw_builder *b, const mw_op_args *args) {
    mw_symbol *layers[MW_OP_TENSORS_MAX];
    for (size_t i = 0; i < args->input_count; i++)
        layers[i] = EMIT("unsqueeze", IN(ARG(i)), SAME_INTS(args));
    return EMIT("cat", .inputs = layers, .input_count = args->input_count, SAME_INTS(args));
}

/* clang-format off */
#define SHAPE .op_class = MW_CLASS_SHAPE, .inputs = {"self"}
#define JOIN .op_class = MW_CLASS_SHAPE, .tensors = "tensors", .ints = {"dim"}, .promoted = EVERY

const mw_op mw_shape_ops[] = {
    {"reshape", "view, or a copy where no view will do", SHAPE, .list = "sizes",
     .decompose = reshape},
    {"contiguous", "A view if self is contiguous, or else a copy", SHAPE, .decompose = contiguous},
    {"transpose", "A view with two dimensions swapped", SHAPE, .ints = {"dim0", "dim1"},
     .decompose = transpose},
    {"flatten", "reshape, to make one of a range of dimensions", SHAPE,
     .ints = {"start_dim", "end_dim"}, .decompose = flatten},
    {"squeeze", "A view without those of dims, or of all, that have the size 1", SHAPE,
     .list = "dims", .decompose = squeeze},
    {"unsqueeze", "A view with a new dimension of size 1", SHAPE, .ints = {"dim"},
     .decompose = unsqueeze},
    {"narrow", "A view of length elements along dim", SHAPE, .ints = {"dim", "start", "length"},
     .decompose = narrow},
    {"select", "A view at one index, without dim", SHAPE, .ints = {"dim", "index"},
     .decompose = select_one},
    {"split", "Views of split_size each, but for the last", SHAPE, .ints = {"dim", "split_size"},
     .decompose = split, .count_results = count_split},
    {"split_with_sizes", "A view for each size", SHAPE, .ints = {"dim"}, .list = "sizes",
     .decompose = split_with_sizes, .count_results = count_sizes},
    {"chunk", "split, into at most that many", SHAPE, .ints = {"dim", "chunks"}, .decompose = chunk,
     .count_results = count_chunks},
    {"cat", "The tensors end to end along dim", JOIN, .infer = infer_cat, .gradient = cat_gradient,
     .sharding = mw_shard_cat},
    {"stack", "The tensors side by side along a new dim", JOIN, .decompose = stack},
    {0},
};
/* clang-format on */
