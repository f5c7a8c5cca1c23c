#include "replica.h"

void replica_clear(replica *r) {
    mw_scope_destroy(r->scope);
    mw_engines_destroy(r->engines);
    /* Its GPU is free only after this. An error could only repeat why the replica has failed. */
    mw_status ignored = r->mesh ? mw_await(mw_stop(r->mesh, 0), NULL) : MW_OK;
    (void)ignored;
    mw_mesh_destroy(r->mesh);
    mw_future_destroy(r->spawning);
    *r = (replica){r->data, .index = r->index};
}

void replica_spawn(replica *r, mw_client *client, mw_device device) {
    mw_spawn_options options = {.size = sizeof options, .device = device};
    replica_clear(r);
    r->spawning = mw_spawn(client, "", "engine", &options);
}

static mw_tensor *put_images(mw_scope *s, const dataset *set, int64_t rank) {
    mw_array images = {MW_UINT8, 2, {set->rows, PIXELS}, set->images + rank * set->rows * PIXELS};
    return mw_put(s, &images);
}

static mw_tensor *put_numbers(mw_scope *s, const int64_t *values, int64_t count) {
    return mw_put(s, (&(mw_array){MW_INT64, 1, {count}, values}));
}

mw_status replica_set_up(replica *r, mw_error *err) {
    const dataset *data = r->data;
    mw_future *spawning = r->spawning;
    r->spawning = NULL;
    MW_TRY(mw_await_mesh(spawning, &r->mesh, err));
    MW_TRY(mw_engines_create(r->mesh, &r->engines, err));
    r->scope = mw_scope_create(r->engines);
    r->images = put_images(r->scope, data, r->index);
    r->labels = put_numbers(r->scope, data->labels + r->index * data->rows, data->rows);
    r->network = model_draw(r->scope, 1);
    return mw_scope_check(r->scope, err);
}

static mw_status end_scope(mw_scope *s, mw_error *err) {
    mw_status status = mw_scope_check(s, err);
    mw_scope_destroy(s);
    return status;
}

static mw_status load_weights(const replica *r, const weights *given, mw_error *err) {
    mw_scope *s = mw_scope_create(r->engines);
    const float *next = given->values;
    mw_scope_set_grad_enabled(s, false);
    for (int i = 0; i < PARAMETERS; i++) {
        mw_array part = mw_like(r->network.parameters[i]);
        part.data = next;
        next += part.sizes[0] * (part.dims > 1 ? part.sizes[1] : 1);
        mw_copy_(s, r->network.parameters[i], mw_put(s, &part));
    }
    return end_scope(s, err);
}

static mw_status step(const replica *r, const int64_t *order, mw_error *err) {
    mw_scope *s = mw_scope_create(r->engines);
    mw_tensor *rows = put_numbers(s, order, r->data->share);
    model_learn(&r->network, s, mw_index_select(s, r->images, 0, rows),
                mw_index_select(s, r->labels, 0, rows), (double)r->data->share);
    return end_scope(s, err);
}

mw_status replica_train(const replica *r, const weights *start, const int64_t *order,
                        int64_t first_batch, int64_t batches, mw_error *err) {
    const dataset *data = r->data;
    MW_TRY(load_weights(r, start, err));
    for (int64_t batch = first_batch; batch < first_batch + batches; batch++)
        MW_TRY(step(r, order + r->index * data->rows + batch * data->share, err));
    return MW_OK;
}

static mw_status add(const mw_value *fetched, weights *sum, mw_error *err) {
    mw_array array;
    MW_TRY(mw_value_read(fetched, err, "T", &array));
    if (array.dtype != MW_FLOAT32 || array.dims != 1 || array.sizes[0] != WEIGHTS)
        return MW_FAIL(err, MW_WRONG_SHAPE, "a replica's weights are not the network's");
    for (int i = 0; i < WEIGHTS; i++)
        sum->values[i] += ((const float *)array.data)[i];
    return MW_OK;
}

mw_status replica_add_weights(const replica *r, weights *sum, mw_error *err) {
    mw_scope *s = mw_scope_create(r->engines);
    mw_tensor *parts[PARAMETERS];
    mw_value *fetched = NULL;
    for (int i = 0; i < PARAMETERS; i++)
        parts[i] = mw_reshape(s, mw_detach(s, r->network.parameters[i]), -1);
    mw_status status = mw_tensor_fetch(mw_cat(s, parts, PARAMETERS, 0), NULL, &fetched, err);
    if (status == MW_OK)
        status = add(fetched, sum, err);
    mw_value_destroy(fetched);
    mw_scope_destroy(s);
    return status;
}

mw_status replica_test(const replica *r, const weights *given, const dataset *test,
                       double *accuracy, mw_error *err) {
    MW_TRY(load_weights(r, given, err));
    mw_scope *s = mw_scope_create(r->engines);
    mw_scope_set_grad_enabled(s, false);
    mw_tensor *classes = mw_argmax(s, model_forward(&r->network, s, put_images(s, test, 0)), 1);
    mw_tensor *right = mw_sum(s, mw_eq(s, classes, put_numbers(s, test->labels, test->rows)));
    mw_status status = mw_tensor_item(mw_div(s, right, test->count), NULL, accuracy, err);
    mw_scope_destroy(s);
    return status;
}
