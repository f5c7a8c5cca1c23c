/* The model's arithmetic, which is the same for every split. The weights' placements make the first
 * product of each half of a layer parallel by columns and the second by rows, as in Megatron-LM. */
#include "model.h"

typedef struct layer {
    const config *config;
    mw_tensor *const *w;
    const batch *batch;
    const cache *cache;
    mw_tensor *mask;
} layer;

/* Each rank of tp has a term of this product, and placing it adds those up. */
static mw_tensor *project(mw_scope *s, mw_tensor *x, mw_tensor *weight, mw_tensor *bias) {
    return mw_add(s, mw_matmul(mw_placed(s, BY_ROWS), x, weight), bias);
}

/* The queries, keys or values, as [rows, heads, length, width / heads]. */
static mw_tensor *make_heads(const layer *l, mw_scope *s, mw_tensor *x, int which) {
    const int64_t *sizes = l->batch->tokens.sizes;
    mw_tensor *weight = mw_t(s, mw_select(s, l->w[QKV], 1, which));
    mw_tensor *y = mw_linear(s, x, weight, mw_select(s, l->w[QKV_BIAS], 0, which));
    return mw_transpose(s, mw_reshape(s, y, sizes[0], sizes[1], l->config->heads, -1), 1, 2);
}

static mw_tensor *remember(const batch *b, mw_scope *s, mw_tensor *kept, mw_tensor *fresh) {
    int64_t length = b->tokens.sizes[1];
    mw_copy_(s, mw_narrow(s, kept, 2, b->past, length), fresh);
    return mw_narrow(s, kept, 2, 0, b->past + length);
}

static mw_tensor *attend(const layer *l, mw_scope *s, mw_tensor *x) {
    mw_tensor *queries = make_heads(l, s, x, 0);
    mw_tensor *keys = make_heads(l, s, x, 1);
    mw_tensor *values = make_heads(l, s, x, 2);
    if (l->cache) {
        keys = remember(l->batch, s, l->cache->keys, keys);
        values = remember(l->batch, s, l->cache->values, values);
    }
    mw_tensor *y = mw_scaled_dot_product_attention(s, queries, keys, values, l->mask, !l->mask);
    return project(s, mw_flatten(s, mw_transpose(s, y, 1, 2), 2, 3), l->w[MIX], l->w[MIX_BIAS]);
}

static mw_tensor *feed_forward(const layer *l, mw_scope *s, mw_tensor *x) {
    mw_tensor *y = mw_linear(s, x, mw_t(s, l->w[UP]), l->w[UP_BIAS]);
    y = l->config->exact_gelu ? mw_gelu(s, y) : mw_gelu_tanh(s, y);
    return project(s, y, l->w[DOWN], l->w[DOWN_BIAS]);
}

static mw_tensor *run_layer(const layer *l, mw_scope *s, mw_tensor *x) {
    mw_tensor *const *w = l->w;
    double epsilon = l->config->epsilon;
    x = mw_add(s, x, attend(l, s, mw_layer_norm(s, x, w[NORM_1], w[NORM_1_BIAS], epsilon)));
    return mw_add(s, x,
                  feed_forward(l, s, mw_layer_norm(s, x, w[NORM_2], w[NORM_2_BIAS], epsilon)));
}

static mw_tensor *embed(const stage *st, mw_scope *s, const batch *b) {
    mw_scope *rows = mw_placed(s, BY_ROWS);
    return mw_add(s, mw_embedding(rows, st->entry[TOKENS], mw_put(rows, &b->tokens)),
                  mw_embedding(rows, st->entry[POSITIONS], mw_put(rows, &b->positions)));
}

mw_tensor *stage_forward(const stage *st, mw_scope *s, const batch *b, mw_tensor *x) {
    mw_tensor *mask = b->caches ? mw_put(mw_placed(s, BY_ROWS), &b->mask) : NULL;
    if (st->entry)
        x = embed(st, s, b);
    for (int64_t i = 0; i < st->layer_count; i++) {
        const cache *kept = b->caches ? &b->caches[st->first_layer + i] : NULL;
        x = run_layer(&(layer){st->config, st->layers + i * LAYER_WEIGHTS, b, kept, mask}, s, x);
    }
    return x;
}

mw_tensor *stage_logits(const stage *st, mw_scope *s, mw_tensor *x) {
    x = mw_layer_norm(s, x, st->exit[NORM], st->exit[NORM_BIAS], st->config->epsilon);
    return mw_linear(s, x, st->exit[HEAD], NULL);
}
