/* Tensors as the conformance check sees them: dense float64 arrays, with none of the engine's code.
 */
#ifndef MW_TESTS_GPU_REFERENCE_H
#define MW_TESTS_GPU_REFERENCE_H

#include "rig.h"

typedef struct extent {
    int dims;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
} extent;

typedef struct point {
    int64_t at[MW_ARRAY_DIMS_MAX];
} point;

typedef struct reference {
    mw_dtype dtype;
    extent shape;
    int64_t count;
    double *values;
    mw_tensor *tensor; /* the engine's copy, if it has one */
} reference;

/* One random use of an operation. It owns its references. */
typedef struct trial {
    const char *op;
    int number;
    unsigned short random[3];
    mw_scope *scope;
    bool specials; /* whether reals include NaN and the infinities */
    reference references[16];
    int reference_count;
} trial;

void trial_clear(trial *t);

/* From `low` to `high`, both included. */
int64_t draw_integer(trial *t, int64_t low, int64_t high);
mw_dtype draw_dtype(trial *t);

/* Mostly small sizes, with empty and long ones among them. */
int64_t draw_size(trial *t);
extent draw_extent(trial *t, int least_dims, int most_dims);

/* A shape that broadcasts to `whole`. */
extent draw_part_of(trial *t, extent whole);

/* A dimension's number as a caller may give it: from the start or from the end. */
int64_t draw_name_of_dim(trial *t, extent shape, int dim);

/* Zeros, or random values, that the engine does not have. */
reference *reference_create(trial *t, mw_dtype dtype, extent shape);
reference *draw_values(trial *t, mw_dtype dtype, extent shape);

/* Gives the engine the values, often as a strided and transposed view of something larger. */
reference *upload(trial *t, reference *values);
reference *draw_tensor(trial *t, mw_dtype dtype, extent shape);

point point_of(extent shape, int64_t index);

/* The element at a point of a shape with `dims` dimensions, to which `values` is broadcast. */
double *element_at(const reference *values, int dims, point where);

/* Fetches a tensor, whose dtype, sizes and values must be those expected: to within `tolerance`
 * times 1 + the value's magnitude. */
void expect(const trial *t, const mw_tensor *tensor, const reference *expected, double tolerance);

typedef struct conformance_case {
    const char *op;
    void (*run)(trial *t);
} conformance_case;

/* Each ends with a row of zeros. */
extern const conformance_case element_cases[], shape_cases[], line_cases[];

#endif
