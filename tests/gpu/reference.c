#include "reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ELEMENTS_MAX = 20000
};

void trial_clear(trial *t) {
    mw_scope_destroy(t->scope);
    t->scope = NULL;
    while (t->reference_count)
        free(t->references[--t->reference_count].values);
}

int64_t draw_integer(trial *t, int64_t low, int64_t high) {
    return low + (int64_t)(erand48(t->random) * (double)(high - low + 1));
}

mw_dtype draw_dtype(trial *t) {
    static const mw_dtype dtypes[] = {MW_FLOAT32, MW_INT64, MW_UINT8, MW_BOOL8};
    return dtypes[draw_integer(t, 0, 3)];
}

int64_t draw_size(trial *t) {
    int64_t kind = draw_integer(t, 0, 19);
    if (kind < 4)
        return kind ? 1 : 0;
    return kind < 16 ? draw_integer(t, 2, 7) : draw_integer(t, 8, kind < 19 ? 70 : 600);
}

static int64_t count_of(extent shape) {
    int64_t count = 1;
    for (int dim = 0; dim < shape.dims; dim++)
        count *= shape.sizes[dim];
    return count;
}

extent draw_extent(trial *t, int least_dims, int most_dims) {
    extent shape = {.dims = (int)draw_integer(t, least_dims, most_dims)};
    int64_t span;
    do {
        span = 1;
        for (int dim = 0; dim < shape.dims; dim++) {
            shape.sizes[dim] = draw_size(t);
            span *= shape.sizes[dim] + 1;
        }
    } while (span > ELEMENTS_MAX);
    return shape;
}

extent draw_part_of(trial *t, extent whole) {
    if (draw_integer(t, 0, 2) == 0)
        return whole;
    extent part = {.dims = (int)draw_integer(t, 0, whole.dims)};
    for (int dim = 0; dim < part.dims; dim++)
        part.sizes[dim] = draw_integer(t, 0, 2) ? whole.sizes[whole.dims - part.dims + dim] : 1;
    return part;
}

int64_t draw_name_of_dim(trial *t, extent shape, int dim) {
    return draw_integer(t, 0, 1) ? dim : dim - (shape.dims ? shape.dims : 1);
}

static void *allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    REQUIRE(memory);
    return memory;
}

reference *reference_create(trial *t, mw_dtype dtype, extent shape) {
    assert_true(t->reference_count < (int)(sizeof t->references / sizeof *t->references));
    reference *made = &t->references[t->reference_count++];
    *made = (reference){.dtype = dtype, .shape = shape, .count = count_of(shape)};
    made->values = allocate(made->count, sizeof(double));
    return made;
}

/* Whole numbers are frequent, so that there are ties, zeros and equal elements. */
static double draw_value(trial *t, mw_dtype dtype) {
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    int64_t kind = draw_integer(t, 0, 39);
    if (dtype == MW_BOOL8 || kind < 8)
        return (double)draw_integer(t, 0, dtype == MW_BOOL8 ? 1 : 4);
    if (dtype == MW_UINT8)
        return (double)draw_integer(t, 0, 255);
    if (dtype == MW_INT64)
        return (double)draw_integer(t, -(INT64_C(1) << 40), INT64_C(1) << 40);
    if (t->specials && kind < 11)
        return specials[kind - 8];
    return (float)(erand48(t->random) * 8 - 4);
}

reference *draw_values(trial *t, mw_dtype dtype, extent shape) {
    reference *made = reference_create(t, dtype, shape);
    for (int64_t i = 0; i < made->count; i++)
        made->values[i] = draw_value(t, dtype);
    return made;
}

point point_of(extent shape, int64_t index) {
    point where = {{0}};
    for (int dim = shape.dims; dim-- > 0; index /= shape.sizes[dim])
        where.at[dim] = index % shape.sizes[dim];
    return where;
}

static int64_t index_of(extent shape, int dims, point where) {
    int64_t index = 0;
    for (int dim = 0; dim < shape.dims; dim++)
        if (shape.sizes[dim] != 1)
            index = index * shape.sizes[dim] + where.at[dims - shape.dims + dim];
    return index;
}

double *element_at(const reference *values, int dims, point where) {
    return &values->values[index_of(values->shape, dims, where)];
}

static void store(void *data, mw_dtype dtype, int64_t index, double value) {
    if (dtype == MW_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (dtype == MW_INT64)
        ((int64_t *)data)[index] = (int64_t)value;
    else
        ((uint8_t *)data)[index] = (uint8_t)value;
}

static double load(const mw_array *array, int64_t index) {
    if (array->dtype == MW_FLOAT32)
        return ((const float *)array->data)[index];
    if (array->dtype == MW_INT64)
        return (double)((const int64_t *)array->data)[index];
    return ((const uint8_t *)array->data)[index];
}

/* Where a view lies in its base: every step-th element from start on, with two dimensions swapped.
 */
typedef struct embedding {
    point start, step;
    int swapped[2];
} embedding;

static void swap(int64_t *items, const int places[2]) {
    int64_t first = items[places[0]];
    items[places[0]] = items[places[1]];
    items[places[1]] = first;
}

static embedding draw_embedding(trial *t, extent shape, extent *base) {
    embedding how = {0};
    bool sliced = draw_integer(t, 0, 1);
    *base = shape;
    for (int dim = 0; dim < shape.dims; dim++) {
        how.start.at[dim] = sliced ? draw_integer(t, 0, 1) : 0;
        how.step.at[dim] = sliced && draw_integer(t, 0, 2) == 0 ? 2 : 1;
        base->sizes[dim] = how.start.at[dim] + shape.sizes[dim] * how.step.at[dim];
    }
    for (int i = 0; i < 2 && shape.dims; i++)
        how.swapped[i] = (int)draw_integer(t, 0, shape.dims - 1);
    swap(base->sizes, how.swapped);
    return how;
}

reference *upload(trial *t, reference *values) {
    extent base;
    embedding how = draw_embedding(t, values->shape, &base);
    void *data = allocate(count_of(base), mw_dtype_size(values->dtype));
    for (int64_t i = 0; i < count_of(base); i++)
        store(data, values->dtype, i, values->dtype == MW_FLOAT32 ? 777 : 1);
    for (int64_t i = 0; i < values->count; i++) {
        point where = point_of(values->shape, i);
        for (int dim = 0; dim < base.dims; dim++)
            where.at[dim] = how.start.at[dim] + where.at[dim] * how.step.at[dim];
        swap(where.at, how.swapped);
        store(data, values->dtype, index_of(base, base.dims, where), values->values[i]);
    }
    mw_array array = {.dtype = values->dtype, .dims = (size_t)base.dims, .data = data};
    memcpy(array.sizes, base.sizes, sizeof array.sizes);
    mw_tensor *view = mw_put(t->scope, &array);
    view = mw_transpose(t->scope, view, how.swapped[0], how.swapped[1]);
    for (int dim = 0; dim < base.dims; dim++)
        view = mw_slice(t->scope, view, dim, how.start.at[dim], INT64_MAX, how.step.at[dim]);
    values->tensor = view;
    free(data);
    return values;
}

reference *draw_tensor(trial *t, mw_dtype dtype, extent shape) {
    return upload(t, draw_values(t, dtype, shape));
}

static bool is_close(double got, double wanted, double tolerance) {
    if (!isfinite(wanted))
        return isnan(wanted) ? isnan(got) : got == wanted;
    return fabs(got - wanted) <= tolerance * (1 + fabs(wanted));
}

static void expect_shape(const mw_array *array, const reference *expected) {
    assert_int_equal(array->dtype, expected->dtype);
    assert_int_equal(array->dims, expected->shape.dims);
    for (size_t dim = 0; dim < array->dims; dim++)
        assert_int_equal(array->sizes[dim], expected->shape.sizes[dim]);
}

void expect(const trial *t, const mw_tensor *tensor, const reference *expected, double tolerance) {
    mw_value *shard;
    mw_array array;
    SUCCEEDS(mw_tensor_describe(tensor, &array, &err));
    expect_shape(&array, expected);
    SUCCEEDS(mw_tensor_fetch(tensor, NULL, &shard, &err));
    SUCCEEDS(mw_value_read(shard, &err, "T", &array));
    expect_shape(&array, expected);
    for (int64_t i = 0; i < expected->count; i++)
        if (!is_close(load(&array, i), expected->values[i], tolerance))
            fail_msg("%s, trial %d: element %lld of %lld is %.9g, not %.9g", t->op, t->number,
                     (long long)i, (long long)expected->count, load(&array, i),
                     expected->values[i]);
    mw_value_destroy(shard);
}
