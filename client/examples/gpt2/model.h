/* GPT-2 on a mesh pp x dp x tp: a pipeline of stages, whose tensors are sharded over dp and tp. */
#ifndef GPT2_MODEL_H
#define GPT2_MODEL_H

#include "config.h"

#include <milkweed/pipeline.h>
#include <milkweed/sharding.h>
#include <milkweed/tensor_file.h>

/* The placements of a batch, and of what has its heads second. */
#define BY_ROWS "dp=shard(0)"
#define BY_HEADS "dp=shard(0),tp=shard(1)"

/* A stage's weights are those of the entry, if it is the first; of each of its layers; and of the
 * exit, if it is the last. */
enum {
    TOKENS,
    POSITIONS,
    ENTRY_WEIGHTS
};

enum {
    NORM_1,
    NORM_1_BIAS,
    QKV,
    QKV_BIAS,
    MIX,
    MIX_BIAS,
    NORM_2,
    NORM_2_BIAS,
    UP,
    UP_BIAS,
    DOWN,
    DOWN_BIAS,
    LAYER_WEIGHTS
};

enum {
    NORM,
    NORM_BIAS,
    HEAD, /* if it is tied: a copy of TOKENS, or in the first stage that very tensor */
    EXIT_WEIGHTS
};

typedef struct stage {
    const config *config;
    mw_scope *scope; /* on dp x tp; owns the weights */
    int64_t first_layer, layer_count;
    mw_tensor **weights;
    size_t weight_count;                 /* without a HEAD that is TOKENS itself */
    mw_tensor **entry, **layers, **exit; /* within the weights, or NULL */
    void *job;                           /* that is running */
} stage;

typedef struct model {
    const config *config;
    stage *stages;
    size_t stage_count;
    mw_stage *running; /* has scopes during a pass */
} model;

/* A model starts as zeros, and is to be cleared even if this fails. It has no weights yet. */
MW_CHECK mw_status model_init(model *m, const config *c, mw_engines *mesh, mw_error *err);
void model_clear(model *m);

/* A pass gives each stage a scope for that long. The function's context is its `stage`. */
mw_pipeline model_begin_pass(model *m, mw_stage_function *function, void *job,
                             size_t micro_batches);

/* Gives `status` if that is a failure, or else the first error of the pass's scopes. */
MW_CHECK mw_status model_end_pass(model *m, mw_status status, mw_error *err);

/* A layer's keys and values so far, each [rows, heads, positions, width / heads]. */
typedef struct cache {
    mw_tensor *keys, *values;
} cache;

typedef struct batch {
    mw_array tokens;    /* [rows, length] */
    mw_array positions; /* the same */

    /* With caches, one for each of the model's layers, the tokens come after `past` others. The
     * mask is then [rows, 1, length, past + length], and says what each may attend to. */
    const cache *caches;
    int64_t past;
    mw_array mask;
} batch;

/* The stage's embeddings and layers. `x` is [rows, length, width], as is the result. */
mw_tensor *stage_forward(const stage *st, mw_scope *s, const batch *b, mw_tensor *x);

/* From [..., width] to [..., vocabulary], in the last stage. */
mw_tensor *stage_logits(const stage *st, mw_scope *s, mw_tensor *x);

#endif
