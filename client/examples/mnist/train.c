#include "train.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define RATE 0.05
#define MOMENTUM 0.9

enum {
    SEED = 1,
    HIDDEN = 256,
    PARAMETERS = HIDDEN * (PIXELS + 1) + CLASSES * (HIDDEN + 1)
};

/* The layers are views of one tensor, so that a step needs one all-reduce and one update. */
typedef struct layers {
    mw_tensor *all;
    mw_tensor *w1, *b1, *w2, *b2;
} layers;

typedef struct trainer {
    mw_engines *engines;
    const training *plan;
    layers weights;
    layers gradients;
    mw_tensor *velocity;
    mw_tensor *white; /* a pixel's greatest value */
    mw_tensor *images, *labels, *test_images;
    unsigned short random[3];
    int64_t *order;
    int64_t *predictions;
} trainer;

static mw_tensor *carve(mw_scope *s, mw_tensor *all, int64_t *used, int64_t rows, int64_t columns) {
    int64_t start = *used;
    *used += rows * columns;
    return mw_view(s, mw_slice(s, all, 0, start, *used, 1), rows, columns);
}

static layers create_layers(mw_scope *s) {
    layers net = {.all = mw_zeros(s, MW_FLOAT32, PARAMETERS)};
    int64_t used = 0;
    net.w1 = carve(s, net.all, &used, HIDDEN, PIXELS);
    net.b1 = carve(s, net.all, &used, 1, HIDDEN);
    net.w2 = carve(s, net.all, &used, CLASSES, HIDDEN);
    net.b2 = carve(s, net.all, &used, 1, CLASSES);
    return net;
}

/* He's initialisation. Ranks draw different numbers, and all need the same weights: so they add up
 * their draws, which gives a normal one again. */
static mw_tensor *draw_weights(mw_scope *s, int64_t ranks, int64_t outputs, int64_t inputs) {
    double std = sqrt(2.0 / (double)(inputs * ranks));
    return mw_all_reduce(s, mw_normal(s, 0, std, outputs, inputs), MW_SUM, NULL);
}

static mw_status set_up(trainer *t, mw_scope *s, mw_error *err) {
    const dataset *data = t->plan->train;
    mw_array images = dataset_images(data);
    mw_array labels = dataset_column(data, data->labels);
    mw_array test_images = dataset_images(t->plan->test);
    t->images = mw_put_shards(s, &images);
    t->labels = mw_put_shards(s, &labels);
    t->test_images = mw_put_shards(s, &test_images);
    t->white = mw_scalar(s, 255);
    t->weights = create_layers(s);
    t->gradients = create_layers(s);
    t->velocity = mw_zeros(s, MW_FLOAT32, PARAMETERS);
    mw_manual_seed(s, SEED);
    mw_copy_(s, t->weights.w1, draw_weights(s, data->ranks, HIDDEN, PIXELS));
    mw_copy_(s, t->weights.w2, draw_weights(s, data->ranks, CLASSES, HIDDEN));
    return mw_scope_check(s, err);
}

typedef struct activations {
    mw_tensor *input, *hidden, *logits;
} activations;

static activations forward(const trainer *t, mw_scope *s, mw_tensor *images) {
    const layers *w = &t->weights;
    mw_tensor *input = mw_div(s, mw_to(s, images, MW_FLOAT32), t->white);
    mw_tensor *hidden = mw_relu(s, mw_linear(s, input, w->w1, w->b1));
    return (activations){input, hidden, mw_linear(s, hidden, w->w2, w->b2)};
}

static void backward(const trainer *t, mw_scope *s, activations a, mw_tensor *d_logits) {
    const layers *g = &t->gradients;
    mw_tensor *d_hidden = mw_relu_backward(s, mw_matmul(s, d_logits, t->weights.w2), a.hidden);
    mw_copy_(s, g->w2, mw_matmul(s, mw_t(s, d_logits), a.hidden));
    mw_copy_(s, g->b2, mw_sum(s, d_logits, 0));
    mw_copy_(s, g->w1, mw_matmul(s, mw_t(s, d_hidden), a.input));
    mw_copy_(s, g->b1, mw_sum(s, d_hidden, 0));
}

/* Nothing here waits for the engines. */
static mw_status step(const trainer *t, mw_tensor *order, int64_t batch, mw_tensor *losses,
                      mw_error *err) {
    const dataset *data = t->plan->train;
    double batch_size = fmin(BATCH, (double)(data->count - batch * BATCH));
    mw_scope *s = mw_scope_create(t->engines);

    mw_tensor *rows = mw_slice(s, order, 0, batch * data->share, (batch + 1) * data->share, 1);
    mw_tensor *labels = mw_index_select(s, t->labels, 0, rows);
    activations a = forward(t, s, mw_index_select(s, t->images, 0, rows));
    mw_add_(s, losses, mw_cross_entropy(s, a.logits, labels));

    backward(t, s, a, mw_cross_entropy_backward(s, a.logits, labels, mw_scalar(s, 1 / batch_size)));
    mw_tensor *gradient = mw_all_reduce(s, t->gradients.all, MW_SUM, NULL);
    mw_sgd_step_(s, t->weights.all, t->velocity, gradient, RATE, MOMENTUM);

    mw_status status = mw_scope_check(s, err);
    mw_scope_destroy(s);
    return status;
}

static mw_status fetch_row(const mw_tensor *tensor, const char *at, int64_t *row, int64_t size,
                           mw_error *err) {
    mw_value *shard;
    mw_array array;
    MW_TRY(mw_tensor_fetch(tensor, at, &shard, err));
    mw_status status = mw_value_read(shard, err, "T", &array);
    if (status == MW_OK && (array.dtype != MW_INT64 || array.dims != 1 || array.sizes[0] != size))
        status = MW_FAIL(err, MW_WRONG_SHAPE, "%s did not predict one class a row", at);
    if (status == MW_OK)
        memcpy(row, array.data, (size_t)size * sizeof *row);
    mw_value_destroy(shard);
    return status;
}

static mw_status predict(const trainer *t, mw_scope *s, mw_error *err) {
    const dataset *test = t->plan->test;
    mw_tensor *classes = mw_argmax(s, forward(t, s, t->test_images).logits, 1);
    for (uint32_t rank = 0; rank < test->ranks; rank++) {
        char at[MW_SHAPE_TEXT_MAX];
        mw_shape_format_point(mw_engines_get_shape(t->engines), rank, at);
        MW_TRY(fetch_row(classes, at, t->predictions + rank * test->rows, test->rows, err));
    }
    return MW_OK;
}

static mw_status run_epoch(trainer *t, mw_scope *s, int epoch, mw_error *err) {
    const dataset *data = t->plan->train;
    dataset_shuffle(data, t->random, t->order);
    mw_array shuffled = dataset_column(data, t->order);
    mw_tensor *order = mw_put_shards(s, &shuffled);
    mw_tensor *losses = mw_zeros(s, MW_FLOAT32, data->share);
    for (int64_t batch = 0; batch < data->batches; batch++)
        MW_TRY(step(t, order, batch, losses, err));

    double loss;
    MW_TRY(mw_tensor_item(mw_all_reduce(s, mw_sum(s, losses), MW_SUM, NULL), NULL, &loss, err));
    MW_TRY(predict(t, s, err));
    return t->plan->report(t->plan->context, epoch, loss / (double)data->count, t->predictions,
                           err);
}

mw_status train(mw_engines *engines, const training *plan, mw_error *err) {
    trainer t = {
        .engines = engines,
        .plan = plan,
        .random = {SEED},
        .order = calloc((size_t)(plan->train->ranks * plan->train->rows), sizeof *t.order),
        .predictions = calloc((size_t)(plan->test->ranks * plan->test->rows), sizeof *t.order),
    };
    mw_scope *model = mw_scope_create(engines);
    mw_status status = t.order && t.predictions ? set_up(&t, model, err)
                                                : MW_FAIL(err, MW_NO_MEMORY, "out of memory");
    for (int epoch = 1; status == MW_OK && epoch <= plan->epochs; epoch++) {
        mw_scope *scope = mw_scope_create(engines);
        status = run_epoch(&t, scope, epoch, err);
        mw_scope_destroy(scope);
    }
    mw_scope_destroy(model);
    free(t.order);
    free(t.predictions);
    return status;
}
