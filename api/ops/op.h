/* The operation table. The SDK uses it to refuse a mistake at the call, and the engine again
 * because it trusts no client. Its rows are in rows/, a file for each family. */
#ifndef MW_API_OPS_OP_H
#define MW_API_OPS_OP_H

#include "api/ops/dtypes.h"
#include "api/ops/sharding/placement.h"
#include "api/vector.h"

#include <milkweed/shape.h>

/* The inputs, and the results, of one use of an operation. */
#define MW_OP_TENSORS_MAX 1024

/* The inputs that a row can name, and the results of a row that has a kernel. */
#define MW_OP_INPUTS_MAX 6
#define MW_KERNEL_RESULTS_MAX 2

/* The number by which a tensor is fetched carries its controller's epoch above its id. */
#define MW_TENSOR_ID_BITS 48
#define MW_TENSOR_ID_MAX ((UINT64_C(1) << MW_TENSOR_ID_BITS) - 1)

static inline uint64_t mw_tensor_number(uint64_t epoch, uint64_t id) {
    return (epoch << MW_TENSOR_ID_BITS | id) & INT64_MAX;
}

/* A tensor as the table sees it, or a plain number. Whoever makes a tensor's symbol may keep more
 * behind it; a number's may be a temporary. */
typedef struct mw_symbol {
    mw_layout layout; /* a number's has no dimensions, and is float64, int64 or bool */
    bool is_number;
    union {
        double real;
        int64_t integer;
    } number;

    /* A sharded tensor's layout is the whole's, as it would lie in one memory. */
    bool is_sharded;
    bool was_moved; /* it stands for a view, but is a copy */
    mw_placements placements;
    struct mw_symbol *piece; /* the member's, where operations are run */

    const struct mw_symbol *base; /* in a trace or a lowering, the argument that it is a view of */
} mw_symbol;

static inline double mw_symbol_real(const mw_symbol *number) {
    return number->layout.dtype == MW_FLOAT64 ? number->number.real
                                              : (double)number->number.integer;
}

/* How an operation gets done. */
typedef enum mw_op_kind {
    MW_OP_PRIMITIVE = 0, /* by a kernel, which every backend has */
    MW_OP_VIEW,          /* by inference alone: the result shares the input's storage */
    MW_OP_COMPOSITE,     /* by other operations, unless the backend has a kernel for it */
    MW_OP_COLLECTIVE,
    MW_OP_ENGINE,  /* by the engine, whose own state it needs */
    MW_OP_PLACING, /* by a function that gives its result other placements, or none */
} mw_op_kind;

/* How a result's elements depend on the inputs', which is what sharding goes by. */
typedef enum mw_op_class {
    MW_CLASS_FACTORY = 1,
    MW_CLASS_POINTWISE, /* on those at the same place, after broadcasting */
    MW_CLASS_REDUCTION, /* on all along `dims`, which go */
    MW_CLASS_ALONG,     /* on all along `dim`, or else along the last dimensions */
    MW_CLASS_SHAPE,     /* each is an input's element, at a place that the layouts fix */
    MW_CLASS_INDEXING,  /* the same, at a place along `dim` that an index gives */
    MW_CLASS_PRODUCT,
    MW_CLASS_WINDOW, /* on a window of the last two dimensions */
    MW_CLASS_MESH,   /* on other ranks' */
    MW_CLASS_CONTROL,
} mw_op_class;

typedef struct mw_op mw_op;

/* One use of an operation. */
typedef struct mw_op_args {
    const mw_op *op;
    mw_symbol *const *inputs; /* with NULL for each that is left out */
    size_t input_count;
    const int64_t *ints;
    size_t int_count;
    const double *floats;
    size_t float_count;
    const char *over;     /* mesh dimensions, as mw_op_read_over takes them */
    const mw_shape *mesh; /* that it runs on */
    mw_bytes data;

    /* If set, the results are written into these. For the form in place, this is `inputs`. */
    mw_symbol *const *targets;

    /* Whatever runs the operation fills these. */
    mw_symbol **results;
    size_t result_count;

    /* If set, inference says here whether the results are views of the first input. */
    bool *gives_views;
} mw_op_args;

/* Checks arguments that mw_op_check has passed, and gives the results' layouts. */
typedef mw_status mw_inference(const mw_op_args *args, mw_layout *results, mw_error *err);

/* See builder.h. */
struct mw_builder;
struct mw_backward;
typedef mw_symbol *mw_decomposition(struct mw_builder *b, const mw_op_args *args);
typedef mw_symbol *mw_gradient_rule(struct mw_builder *b, struct mw_backward *back, size_t input);

/* See sharding/rule.h and sharding/lowering.h. */
struct mw_offer;
struct mw_lowering;
typedef void mw_sharding_rule(struct mw_offer *offer);
typedef mw_status mw_placing(struct mw_lowering *self, const mw_op_args *args, const mw_wish *wish,
                             mw_error *err);

/* In a mask of inputs, the bit of those that a row does not name; and in `saves`, the result's. */
#define MW_OP_REST (1 << MW_OP_INPUTS_MAX)
#define MW_OP_RESULT (MW_OP_REST << 1)

static inline bool mw_op_mask_has(unsigned mask, size_t input) {
    return mask >> (input < MW_OP_INPUTS_MAX ? input : MW_OP_INPUTS_MAX) & 1;
}

struct mw_op {
    const char *name; /* one that starts with '_' is a part of others, and not PyTorch's */
    const char *help;
    mw_op_class op_class;
    mw_op_kind kind;

    /* The names of the arguments, in order. Any number of `tensors` and `list` follow the rest. */
    const char *inputs[MW_OP_INPUTS_MAX];
    const char *tensors;
    const char *ints[10];
    const char *list;
    const char *floats[5];

    mw_inference *infer;
    mw_decomposition *decompose;
    mw_gradient_rule *gradient;

    /* A pointwise row that names none gets mw_shard_pointwise. Any other composite may do without.
     */
    mw_sharding_rule *sharding;
    mw_placing *placing;

    /* For a row whose arguments say how many results it has. It must cope with any values. */
    size_t (*count_results)(const mw_op_args *args);

    /* For a row whose attributes say whether `saves` applies. */
    bool (*saves_if)(const mw_op_args *args);

    /* The set that the promoted dtype, or else the first input's, must be in. 0 is any. */
    uint16_t dtypes;

    /* These have a bit for each input. */
    uint8_t optional;
    uint8_t numbers;  /* may be a number */
    uint8_t promoted; /* takes part in type promotion */
    uint8_t mutated;
    uint8_t dense;                   /* is copied first, unless it is contiguous */
    uint8_t matrices;                /* the same, unless BLAS can take it as it lies */
    uint8_t saves[MW_OP_INPUTS_MAX]; /* what the rule reads to give that input's gradient */

    bool to_floating; /* promotes integers and bools to float32 */
    bool in_place;    /* has a form NAME_, which writes to the first input */
    bool random;      /* takes a draw from the generator */
    bool indexes;     /* can meet an index that is out of range */
    bool meshwise;    /* takes `over` */
    bool takes_data;
    bool no_result;
    bool no_gradient; /* gradients do not pass through it */

    /* A row may leave these out, and `kind` if it has a decomposition. The table fills them in. */
    uint8_t results;
    uint8_t input_count, int_count, float_count;
};

static inline bool mw_op_may_save(const mw_op *op) {
    return op->kind == MW_OP_COMPOSITE || op->saves[0] || op->saves[1] || op->saves[2];
}

/* The rows, sorted by name. */
const mw_op *mw_op_table(size_t *count);

/* Finds a row by its name, or by that of its form in place. */
MW_CHECK mw_status mw_op_find(const char *name, const mw_op **op, bool *in_place, mw_error *err);

/* For a name that is in the table. */
const mw_op *mw_op_named(const char *name);

/* Whether the use takes a draw from the generator. Its arguments need not have been checked. */
bool mw_op_draws(const mw_op_args *args);

/* Checks how many arguments there are, and of what sort. They may come from outside. */
MW_CHECK mw_status mw_op_check(const mw_op_args *args, mw_error *err);

/* The rest need arguments that have passed that check. */

size_t mw_op_count_results(const mw_op_args *args);

/* The dtype that the operation works in: the promoted one, or else the first input's. */
mw_dtype mw_op_dtype(const mw_op_args *args);

/* Gives the layouts of `result_count` results, and checks that they fit any targets. */
MW_CHECK mw_status mw_op_infer(const mw_op_args *args, mw_layout *results, mw_error *err);

/* For `grad`, whose operands may be sharded: checks them, and describes each gradient. */
MW_CHECK mw_status mw_op_describe_gradients(const mw_op_args *args, mw_symbol *gradients,
                                            mw_error *err);

#define MW_OPERAND_TEXT_MAX (MW_LAYOUT_TEXT_MAX + MW_PLACEMENTS_TEXT_MAX + 2)

/* Writes, say, "float32[64,784]{dp=shard(0)}", and returns `text`. */
char *mw_symbol_format(const mw_symbol *symbol, const mw_shape *mesh,
                       char text[MW_OPERAND_TEXT_MAX]);

/* Adds the operands' dtypes and sizes to an error's message. */
void mw_op_describe_operands(const mw_op_args *args, mw_error *err);

/* Reads mesh dimensions, as in "host,gpu", into a bit for each. NULL or "" is all of them. */
MW_CHECK mw_status mw_op_read_over(const mw_shape *shape, const char *over, uint32_t *dims,
                                   mw_error *err);

#endif
