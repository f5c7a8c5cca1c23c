#include "trial.h"

#include "api/shape.h"
#include "gpu/kernels/access.h"

#include <inttypes.h>

enum {
    ATTEMPTS = 3000,
    ELEMENTS_MAX = 40000
};

/* The inputs' sizes, for rows that would seldom accept equal ones. A letter is a size, and so is a
 * digit. '*' is some dimensions, and '~' some that broadcast to those. */
static const struct {
    const char *op;
    const char *sizes[MW_OP_INPUTS_MAX];
} patterns[] = {
    {"_cross_entropy", {"*c", "*"}},
    {"_cross_entropy_backward", {"*c", "*", "*"}},
    {"_layer_norm_backward", {"*n", "*n", "n"}},
    {"_max_pool2d_indices", {"nchw"}},
    {"_mm", {"~mk", "~kn", "n"}},
    {"_rms_norm_backward", {"*n", "*n", "n"}},
    {"adamw_step_", {"*", "*", "*", "*", "", ""}},
    {"conv2d", {"nchw", "fc23", "f"}},
    {"cross_entropy", {"nc", "n"}},
    {"embedding", {"vd", "*"}},
    {"fill", {"*", ""}},
    {"fold", {"n6l"}},
    {"index_select", {"*", "n"}},
    {"layer_norm", {"*n", "n", "n"}},
    {"linear", {"*k", "nk", "n"}},
    {"masked_fill", {"*", "~", ""}},
    {"matmul", {"~mk", "~kn"}},
    {"max_pool2d", {"nchw"}},
    {"rms_norm", {"*n", "n"}},
    {"scaled_dot_product_attention", {"2le", "2se", "2sv", "ls"}},
    {"sgd_step_", {"*", "*", "*", ""}},
    {"unfold", {"nchw"}},
};

/* Integer attributes, by the start of their names. Any other is 0 or 1. */
static const struct {
    const char *name;
    int64_t low, high;
} ranges[] = {
    {"chunks", 1, 3}, {"diagonal", -3, 3}, {"dilation", 1, 2},   {"dim", -3, 2},
    {"end", -3, 6},   {"height", 2, 5},    {"high", 2, 200},     {"index", -3, 3},
    {"kernel", 1, 3}, {"keepdim", 0, 1},   {"k", 0, 5},          {"length", 0, 3},
    {"sizes", -1, 6}, {"reduction", 0, 7}, {"split_size", 1, 3}, {"start", -3, 3},
    {"step", 1, 3},   {"stride", 1, 2},    {"width", 2, 5},
};

static unsigned short state[3];

void trial_seed(uint64_t seed, uint64_t stream) {
    state[0] = (unsigned short)stream;
    state[1] = (unsigned short)seed;
    state[2] = (unsigned short)(seed >> 16);
}

int64_t draw_integer(int64_t low, int64_t high) {
    return low + nrand48(state) % (high - low + 1);
}

/* Mostly small. The rest are empty, or fill vectors, warps, blocks and grids. */
static int64_t draw_size(void) {
    static const int64_t rare[] = {0, 8, 16, 33, 64, 300, 1028, 9000};
    return draw_integer(0, 3) ? draw_integer(1, 5) : rare[draw_integer(0, 7)];
}

typedef struct sizing {
    mw_layout batch;
    int64_t letters['z' + 1];
} sizing;

static const char *pattern_of(const mw_op *op, size_t input) {
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(patterns[i].op, op->name) == 0)
            return patterns[i].sizes[input];
    return op->op_class == MW_CLASS_POINTWISE && !op->mutated && input ? "~" : "*";
}

static bool draw_layout(mw_layout *layout, const char *pattern, const sizing *s, mw_dtype dtype) {
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    size_t dims = 0;
    for (const char *c = pattern; *c; c++) {
        bool part = *c == '~' && draw_integer(0, 1);
        if (*c != '*' && *c != '~')
            sizes[dims++] = *c <= '9' ? *c - '0' : s->letters[(int)*c];
        else
            for (int64_t dim = part ? draw_integer(0, s->batch.dims) : 0; dim < s->batch.dims;
                 dim++)
                sizes[dims++] = part && !draw_integer(0, 2) ? 1 : s->batch.sizes[dim];
    }
    return mw_layout_init(layout, dtype, dims, sizes, NULL) == MW_OK &&
           mw_layout_count(layout) <= ELEMENTS_MAX;
}

static bool is_named(const char *name, const char *start) {
    return name && strncmp(name, start, strlen(start)) == 0;
}

static bool is_index(const char *name) {
    return is_named(name, "ind") || is_named(name, "target");
}

static mw_dtype draw_dtype(const mw_op *op, size_t input, mw_dtype usual) {
    const char *name = op->inputs[input];
    if (is_index(name))
        return draw_integer(0, 2) ? MW_INT64 : MW_INT32;
    if (is_named(name, "condition") || is_named(name, "mask"))
        return MW_BOOL8;
    return input && !draw_integer(0, 5) ? (mw_dtype)draw_integer(MW_FLOAT32, MW_BOOL8) : usual;
}

static mw_symbol draw_number(void) {
    if (draw_integer(0, 1))
        return (mw_symbol){{.dtype = MW_INT64}, true, .number.integer = draw_integer(-3, 9)};
    return (mw_symbol){{.dtype = MW_FLOAT64}, true, .number.real = draw_integer(-12, 24) / 4.0};
}

static bool draw_inputs(trial *t, const mw_op *op, mw_dtype dtype) {
    sizing s = {.batch.dims = (uint32_t)draw_integer(0, 3)};
    for (uint32_t dim = 0; dim < s.batch.dims; dim++)
        s.batch.sizes[dim] = draw_size();
    for (int letter = 'a'; letter <= 'z'; letter++)
        s.letters[letter] = draw_size();
    t->args.input_count = op->tensors ? (size_t)draw_integer(1, 3) : op->input_count;
    for (size_t i = 0; i < t->args.input_count; i++) {
        t->inputs[i] = &t->symbols[i];
        t->symbols[i] = (mw_symbol){0};
        if (op->optional >> i & 1 && !draw_integer(0, 2))
            t->inputs[i] = NULL;
        else if (op->numbers >> i & 1 && (op->op_class == MW_CLASS_FACTORY || !draw_integer(0, 4)))
            t->symbols[i] = draw_number();
        else if (!draw_layout(&t->symbols[i].layout, pattern_of(op, i), &s,
                              draw_dtype(op, i, dtype)))
            return false;
    }
    return true;
}

static int64_t draw_attribute(const char *name) {
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (is_named(name, ranges[i].name))
            return draw_integer(ranges[i].low, ranges[i].high);
    return draw_integer(0, 1);
}

static void draw_attributes(trial *t, const mw_op *op, mw_dtype dtype) {
    t->args.int_count = op->int_count + (op->list ? (size_t)draw_integer(0, 3) : 0);
    for (size_t i = 0; i < t->args.int_count; i++) {
        const char *name = i < op->int_count ? op->ints[i] : op->list;
        bool own_dtype = is_named(name, "dtype") && op->op_class == MW_CLASS_FACTORY;
        t->ints[i] = own_dtype                 ? dtype
                     : is_named(name, "dtype") ? draw_integer(MW_FLOAT32, MW_BOOL8)
                                               : draw_attribute(name);
    }
    t->args.float_count = op->float_count;
    for (size_t i = 0; i < op->float_count; i++)
        t->floats[i] = (double)draw_integer(1, 7) / 8;
}

static bool is_accepted(trial *t) {
    mw_layout results[TRIAL_RESULTS_MAX];
    if (mw_op_check(&t->args, NULL) != MW_OK)
        return false;
    t->args.result_count = mw_op_count_results(&t->args);
    if (t->args.result_count > TRIAL_RESULTS_MAX || mw_op_infer(&t->args, results, NULL) != MW_OK)
        return false;
    return !t->args.result_count || mw_layout_count(results) <= 4 * ELEMENTS_MAX;
}

/* Reals are eighths, which every dtype holds, and among which there are ties. */
static double draw_element(const trial *t, size_t input, bool specials) {
    static const double special[] = {NAN, INFINITY, -INFINITY, -0.0};
    const mw_op *op = t->args.op;
    const char *name = op->inputs[input];
    mw_dtype dtype = t->symbols[input].layout.dtype;
    if (is_index(name)) {
        int64_t dim = is_named(op->ints[0], "dim") ? t->ints[0] : is_named(name, "target") ? -1 : 0;
        int64_t size = mw_layout_size(&t->symbols[0].layout, dim);
        return (double)draw_integer(0, size ? size - 1 : 0);
    }
    if (is_named(name, "step"))
        return (double)draw_integer(1, 9);
    if (!mw_is_floating(dtype))
        return (double)(dtype == MW_BOOL8 ? draw_integer(0, 1) : draw_integer(-9, 9));
    if (specials && !draw_integer(0, 9))
        return special[draw_integer(0, 3)];
    return (double)draw_integer(is_named(name, "exp_avg_sq") ? 0 : -24, 24) / 8;
}

static void draw_data(trial *t, bool specials) {
    for (size_t i = 0; i < t->args.input_count; i++) {
        const mw_layout *layout = &t->symbols[i].layout;
        if (!t->inputs[i] || t->symbols[i].is_number)
            continue;
        REQUIRE(t->data[i] = malloc(mw_layout_bytes(layout) + 1));
        for (int64_t at = 0; at < mw_layout_count(layout); at++)
            mw_store_f64(t->data[i], layout->dtype, at, draw_element(t, i, specials));
    }
}

bool trial_draw(trial *t, const mw_op *op, mw_dtype dtype, bool specials) {
    static const mw_shape one;
    *t = (trial){.args = {op, t->inputs, .ints = t->ints, .floats = t->floats, .mesh = &one}};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        draw_attributes(t, op, dtype);
        if (draw_inputs(t, op, dtype) && is_accepted(t)) {
            draw_data(t, specials);
            return true;
        }
    }
    return false;
}

void trial_clear(trial *t) {
    for (size_t i = 0; i < MW_OP_INPUTS_MAX; i++) {
        free(t->data[i]);
        t->data[i] = NULL;
    }
}

/* Of the least precise dtype in the trial. */
static double tolerance_for(const trial *t, mw_dtype dtype) {
    static const double tolerances[MW_BOOL8 + 1] = {
        [MW_FLOAT64] = 1e-10, [MW_FLOAT32] = 1e-4, [MW_FLOAT16] = 1e-2, [MW_BFLOAT16] = 6e-2};
    double tolerance = tolerances[dtype];
    for (size_t i = 0; tolerance > 0 && i < t->args.input_count; i++)
        if (t->inputs[i])
            tolerance = fmax(tolerance, tolerances[t->inputs[i]->layout.dtype]);
    return t->regrouped && tolerance > 1e-3 ? 4 * tolerance : tolerance;
}

/* A sum's error goes by its terms, for which the largest element stands. */
void trial_compare(const trial *t, const mw_array *got, const mw_array *expected, size_t outcome) {
    size_t bytes;
    SUCCEEDS(mw_array_bytes(expected, &bytes, &err));
    int64_t count = (int64_t)bytes / mw_width_of(got->dtype);
    double tolerance = tolerance_for(t, got->dtype);
    double largest = 1;
    for (int64_t i = 0; i < count; i++) {
        double value = mw_load_f64(expected->data, got->dtype, i);
        largest = isfinite(value) ? fmax(largest, fabs(value)) : largest;
    }
    for (int64_t i = 0; i < count; i++) {
        double a = mw_load_f64(got->data, got->dtype, i);
        double b = mw_load_f64(expected->data, got->dtype, i);
        if (!(a == b || (isnan(a) && (isnan(b) || (isinf(b) && t->regrouped))) ||
              fabs(a - b) <= tolerance * largest))
            FAIL_TEST("outcome %zu (%s) has %.17g at %" PRId64 ", not %.17g", outcome,
                      mw_dtype_name(got->dtype), a, i, b);
    }
    if (tolerance == 0 && bytes)
        assert_memory_equal(got->data, expected->data, bytes);
}
