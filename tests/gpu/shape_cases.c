/* References for the operations that only move elements. */
#include "reference.h"

/* What is written through a view shows in its base; what is written to a copy does not. */
static void expect_sharing(trial *t, mw_tensor *result, reference *self, bool shared) {
    mw_copy_(t->scope, result, mw_scalar(t->scope, 1));
    for (int64_t i = 0; shared && i < self->count; i++)
        self->values[i] = 1;
    expect(t, self->tensor, self, 0);
}

static void alias_case(trial *t) {
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 0, 5));
    mw_tensor *alias = mw_alias(t->scope, self->tensor);
    expect(t, alias, self, 0);
    expect_sharing(t, alias, self, true);
}

static void clone_case(trial *t) {
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 0, MW_ARRAY_DIMS_MAX - 2));
    mw_tensor *clone = mw_clone(t->scope, self->tensor);
    expect(t, clone, self, 0);
    expect_sharing(t, clone, self, false);
}

/* Over one member. collective_test.c has the rest. */
static void all_reduce_case(trial *t) {
    static const mw_reduction reductions[] = {MW_SUM, MW_AVG, MW_PROD, MW_MIN, MW_MAX};
    mw_reduction reduction = reductions[draw_integer(t, 0, 4)];
    mw_dtype dtype = reduction == MW_AVG || draw_integer(t, 0, 1) ? MW_FLOAT32 : MW_INT64;
    reference *self = draw_tensor(t, dtype, draw_extent(t, 0, 4));
    mw_tensor *reduced = mw_all_reduce(t->scope, self->tensor, reduction, NULL);
    expect(t, reduced, self, 0);
    expect_sharing(t, reduced, self, false);
}

static void put_case(trial *t) {
    reference *self = draw_tensor(t, MW_INT64, draw_extent(t, 0, 3));
    mw_tensor *dense = mw_clone(t->scope, self->tensor);
    int64_t data[5];
    int64_t count = draw_integer(t, 0, self->count < 5 ? self->count : 5);
    int64_t start = draw_integer(t, 0, self->count - count);
    for (int64_t i = 0; i < count; i++)
        self->values[start + i] = (double)(data[i] = draw_integer(t, -99, 99));
    mw_apply(t->scope, "put", MW_INPUTS(1, dense), MW_INTS(start), .data = data,
             .data_size = (size_t)count * sizeof *data);
    expect(t, dense, self, 0);
}

static void view_case(trial *t) {
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 2, 4));
    self->tensor = mw_clone(t->scope, self->tensor);
    int64_t rows = self->shape.sizes[self->shape.dims - 1];
    reference viewed = *self;
    viewed.shape = (extent){3, {rows, 1, rows ? self->count / rows : 3}};
    mw_tensor *view = mw_view(t->scope, self->tensor, rows, 1, rows ? -1 : 3);
    expect(t, view, &viewed, 0);
    expect_sharing(t, view, self, true);
}

static void transpose_case(trial *t) {
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 1, 5));
    extent shape = self->shape;
    int a = (int)draw_integer(t, 0, shape.dims - 1);
    int b = (int)draw_integer(t, 0, shape.dims - 1);
    shape.sizes[a] = self->shape.sizes[b];
    shape.sizes[b] = self->shape.sizes[a];
    reference *out = reference_create(t, self->dtype, shape);
    for (int64_t i = 0; i < out->count; i++) {
        point at = point_of(shape, i);
        point from = at;
        from.at[a] = at.at[b];
        from.at[b] = at.at[a];
        out->values[i] = *element_at(self, shape.dims, from);
    }
    int64_t first = draw_name_of_dim(t, shape, a);
    mw_tensor *view = mw_transpose(t->scope, self->tensor, first, draw_name_of_dim(t, shape, b));
    expect(t, view, out, 0);
    expect_sharing(t, view, self, true);
}

static reference *pick(trial *t, const reference *self, int dim, const reference *indices) {
    extent shape = self->shape;
    shape.sizes[dim] = indices->count;
    reference *out = reference_create(t, self->dtype, shape);
    for (int64_t i = 0; i < out->count; i++) {
        point at = point_of(shape, i);
        at.at[dim] = (int64_t)indices->values[at.at[dim]];
        out->values[i] = *element_at(self, shape.dims, at);
    }
    return out;
}

static void slice_case(trial *t) {
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 1, 4));
    int dim = (int)draw_integer(t, 0, self->shape.dims - 1);
    int64_t size = self->shape.sizes[dim];
    int64_t start = draw_integer(t, -size - 2, size + 2);
    int64_t end = draw_integer(t, -size - 2, size + 2);
    int64_t step = draw_integer(t, 1, 3);
    reference *kept = reference_create(t, MW_INT64, (extent){1, {size}});
    kept->count = 0;
    for (int64_t i = 0, passed = 0; i < size; i++)
        if (i >= (start < 0 ? start + size : start) && i < (end < 0 ? end + size : end) &&
            passed++ % step == 0)
            kept->values[kept->count++] = (double)i;
    int64_t name = draw_name_of_dim(t, self->shape, dim);
    expect(t, mw_slice(t->scope, self->tensor, name, start, end, step), pick(t, self, dim, kept),
           0);
}

static void index_select_case(trial *t) {
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 1, 4));
    int dim = (int)draw_integer(t, 0, self->shape.dims - 1);
    int64_t size = self->shape.sizes[dim];
    reference *index =
        reference_create(t, MW_INT64, (extent){1, {size ? draw_integer(t, 0, 9) : 0}});
    for (int64_t i = 0; i < index->count; i++)
        index->values[i] = (double)draw_integer(t, 0, size - 1);
    int64_t name = draw_name_of_dim(t, self->shape, dim);
    expect(t, mw_index_select(t->scope, self->tensor, name, upload(t, index)->tensor),
           pick(t, self, dim, index), 0);
    if (!self->count || !index->count)
        return;
    mw_value *shard;
    index->values[draw_integer(t, 0, index->count - 1)] = draw_integer(t, 0, 1) ? (double)size : -1;
    mw_tensor *bad = mw_index_select(t->scope, self->tensor, name, upload(t, index)->tensor);
    FAILS(MW_INVALID_ARGUMENT, "out of range", mw_tensor_fetch(bad, NULL, &shard, &err));
}

const conformance_case shape_cases[] = {
    {"alias", alias_case},
    {"all_reduce", all_reduce_case},
    {"clone", clone_case},
    {"index_select", index_select_case},
    {"put", put_case},
    {"slice", slice_case},
    {"transpose", transpose_case},
    {"view", view_case},
    {0},
};
