/* What decompositions and gradient rules are written against: they read their symbols' layouts and
 * emit operations. What emitting does is the builder's affair. The engine's runs the operation, and
 * the one in trace.c only infers its layouts. */
#ifndef MW_API_OPS_BUILDER_H
#define MW_API_OPS_BUILDER_H

#include "api/ops/op.h"

typedef struct mw_builder {
    /* Checks one use and fills its results, which last as long as the builder does. */
    mw_status (*emit)(struct mw_builder *b, const mw_op_args *args, mw_error *err);

    /* The first refusal. From then on nothing is emitted, and every result is a stand-in with no
     * dimensions, so a rule needs no checks of its own. */
    mw_status status;
    mw_error *err;
    const mw_shape *mesh; /* that all of it runs on */
} mw_builder;

/* One operation on the way back. Only what its row `saves` may be emitted on: of the other inputs,
 * and of the result, there are just the layouts. */
typedef struct mw_backward {
    const mw_op_args *args;
    mw_symbol *result;
    mw_symbol *grad; /* the result's */
    mw_symbol *kept; /* NULL at first: for a rule to share work between its inputs */
} mw_backward;

/* Gives the first result. `args` needs no `op`, and no `results` unless there are several. */
mw_symbol *mw_emit(mw_builder *b, const char *name, mw_op_args *args);

/* Both give the stand-in. The second takes what a call that was passed `b->err` has returned. */
mw_symbol *mw_emit_refusal(mw_builder *b, mw_status code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
mw_symbol *mw_emit_failure(mw_builder *b, mw_status status);

/* These give `x` itself if there is nothing to do. The first makes a tensor of a number. */
mw_symbol *mw_emit_to(mw_builder *b, mw_symbol *x, mw_dtype dtype);
mw_symbol *mw_emit_reshape(mw_builder *b, mw_symbol *x, const mw_layout *like);

/* A tensor with the dtype and sizes of `like`: dense, or one element that is expanded. */
mw_symbol *mw_emit_full(mw_builder *b, const mw_layout *like, int64_t value);
mw_symbol *mw_emit_repeated(mw_builder *b, const mw_layout *like, int64_t value);

/* Runs a composite's decomposition, and fills `args->results`. None of them is an input itself. */
MW_CHECK mw_status mw_op_decompose(mw_builder *b, const mw_op_args *args);

/* Gives the gradient of one input, with that input's dtype and sizes. Check `b->status`. */
mw_symbol *mw_op_differentiate(mw_builder *b, mw_backward *back, size_t input);

/* Infers a composite's results by running its decomposition on layouts alone. */
MW_CHECK mw_status mw_op_trace(const mw_op_args *args, mw_layout *results, mw_error *err);

#endif
