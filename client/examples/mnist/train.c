#include "train.h"

#include "model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct trainer {
    mw_engines *engines;
    const training *plan;
    model network;
    mw_tensor *images, *labels, *test_images;
    unsigned short random[3];
    int64_t *order;
    int64_t *predictions;
} trainer;

static mw_status set_up(trainer *t, mw_scope *s, mw_error *err) {
    const dataset *data = t->plan->train;
    mw_array images = dataset_images(data);
    mw_array labels = dataset_column(data, data->labels);
    mw_array test_images = dataset_images(t->plan->test);
    t->images = mw_put_shards(s, &images);
    t->labels = mw_put_shards(s, &labels);
    t->test_images = mw_put_shards(s, &test_images);
    t->network = model_draw(s, data->ranks);
    return mw_scope_check(s, err);
}

/* Nothing here waits for the engines. */
static mw_status step(const trainer *t, mw_tensor *order, int64_t batch, mw_tensor *total_loss,
                      mw_error *err) {
    const dataset *data = t->plan->train;
    double batch_size = fmin(BATCH, (double)(data->count - batch * BATCH));
    mw_scope *s = mw_scope_create(t->engines);

    mw_tensor *rows = mw_narrow(s, order, 0, batch * data->share, data->share);
    mw_tensor *images = mw_index_select(s, t->images, 0, rows);
    mw_tensor *labels = mw_index_select(s, t->labels, 0, rows);
    mw_add_(s, total_loss, model_learn(&t->network, s, images, labels, batch_size));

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
    mw_tensor *classes = mw_argmax(s, model_forward(&t->network, s, t->test_images), 1);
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
    mw_scope *lasting = mw_scope_create(engines);
    mw_status status = t.order && t.predictions ? set_up(&t, lasting, err)
                                                : MW_FAIL(err, MW_NO_MEMORY, "out of memory");
    for (int epoch = 1; status == MW_OK && epoch <= plan->epochs; epoch++) {
        mw_scope *scope = mw_scope_create(engines);
        status = run_epoch(&t, scope, epoch, err);
        mw_scope_destroy(scope);
    }
    mw_scope_destroy(lasting);
    free(t.order);
    free(t.predictions);
    return status;
}
