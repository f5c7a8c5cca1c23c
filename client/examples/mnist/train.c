#include "train.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define RATE 0.05
#define MOMENTUM 0.9

enum {
    SEED = 1,
    HIDDEN = 256
};

enum {
    W1,
    B1,
    W2,
    B2,
    PARAMETERS
};

typedef struct trainer {
    mw_engines *engines;
    const training *plan;
    mw_tensor *parameters[PARAMETERS];
    mw_tensor *velocities[PARAMETERS];
    mw_tensor *images, *labels, *test_images;
    unsigned short random[3];
    int64_t *order;
    int64_t *predictions;
} trainer;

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
    mw_manual_seed(s, SEED);
    t->parameters[W1] = draw_weights(s, data->ranks, HIDDEN, PIXELS);
    t->parameters[B1] = mw_zeros(s, MW_FLOAT32, HIDDEN);
    t->parameters[W2] = draw_weights(s, data->ranks, CLASSES, HIDDEN);
    t->parameters[B2] = mw_zeros(s, MW_FLOAT32, CLASSES);
    for (int i = 0; i < PARAMETERS; i++)
        t->velocities[i] = mw_zeros_like(s, mw_requires_grad_(s, t->parameters[i]));
    return mw_scope_check(s, err);
}

static mw_tensor *forward(const trainer *t, mw_scope *s, mw_tensor *images) {
    mw_tensor *const *p = t->parameters;
    mw_tensor *hidden = mw_relu(s, mw_linear(s, mw_div(s, images, 255), p[W1], p[B1]));
    return mw_linear(s, hidden, p[W2], p[B2]);
}

/* Nothing here waits for the engines. */
static mw_status step(const trainer *t, mw_tensor *order, int64_t batch, mw_tensor *total_loss,
                      mw_error *err) {
    const dataset *data = t->plan->train;
    double batch_size = fmin(BATCH, (double)(data->count - batch * BATCH));
    mw_tensor *grads[PARAMETERS];
    mw_scope *s = mw_scope_create(t->engines);

    mw_tensor *rows = mw_narrow(s, order, 0, batch * data->share, data->share);
    mw_tensor *logits = forward(t, s, mw_index_select(s, t->images, 0, rows));
    mw_tensor *loss = mw_cross_entropy(s, logits, mw_index_select(s, t->labels, 0, rows), MW_SUM);
    mw_add_(s, total_loss, mw_detach(s, loss));

    mw_grad(s, mw_div(s, loss, batch_size), t->parameters, grads, PARAMETERS, .reduction = MW_SUM);
    for (int i = 0; i < PARAMETERS; i++)
        mw_sgd_step_(s, t->parameters[i], t->velocities[i], grads[i], RATE, MOMENTUM);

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
    mw_scope_set_grad_enabled(s, false);
    mw_tensor *classes = mw_argmax(s, forward(t, s, t->test_images), 1);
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
    mw_tensor *total_loss = mw_scalar(s, 0);
    for (int64_t batch = 0; batch < data->batches; batch++)
        MW_TRY(step(t, order, batch, total_loss, err));

    double loss;
    MW_TRY(mw_tensor_item(mw_all_reduce(s, total_loss, MW_SUM, NULL), NULL, &loss, err));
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
