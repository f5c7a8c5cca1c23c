/* A worker has some of the images. For each batch it pulls the weights and pushes an update,
 * without regard to the other workers. */
#include "model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    BATCH_SIZE = 50
};

typedef struct worker {
    mw_client *client;
    mw_mesh *servers;
    float weights[OUTPUTS][ROW], update[OUTPUTS][ROW];
    mw_value *data;
} worker;

typedef struct examples {
    const uint8_t *images;
    const int64_t *labels; /* a negative one marks a blank */
    int64_t count;
} examples;

static mw_status read_examples(const mw_value *data, examples *out, mw_error *err) {
    mw_array images, labels;
    MW_TRY(mw_value_read(data, err, "{images: T, labels: T}", &images, &labels));
    if (images.dtype != MW_UINT8 || images.dims != 2 || images.sizes[1] != INPUTS ||
        labels.dtype != MW_INT64 || labels.dims != 1 || labels.sizes[0] != images.sizes[0])
        return MW_FAIL(err, MW_WRONG_SHAPE, "expected uint8 images, each with an int64 label");
    *out = (examples){images.data, labels.data, labels.sizes[0]};
    return MW_OK;
}

static uint32_t count_servers(const worker *self) {
    return mw_shape_count(mw_mesh_get_shape(self->servers));
}

static mw_status keep_rows(worker *self, const mw_value_mesh *replies, mw_error *err) {
    int64_t share = OUTPUTS / count_servers(self);
    for (uint32_t rank = 0; rank < count_servers(self); rank++) {
        const mw_value *reply;
        mw_array rows;
        MW_TRY(mw_value_mesh_get(replies, rank, &reply, err));
        MW_TRY(mw_value_read(reply, err, "T", &rows));
        MW_TRY(check_rows(&rows, share, err));
        memcpy(self->weights[rank * share], rows.data, (size_t)share * sizeof *self->weights);
    }
    return MW_OK;
}

static mw_status pull(worker *self, mw_error *err) {
    mw_value_mesh *replies;
    mw_status status = mw_await_values(mw_call(self->servers, "pull", ""), &replies, err);
    if (status == MW_OK)
        status = keep_rows(self, replies, err);
    mw_value_mesh_destroy(replies);
    return status;
}

/* Nothing is awaited. The next pull comes after these, so it sees them. */
static mw_status push(const worker *self, mw_error *err) {
    int64_t share = OUTPUTS / count_servers(self);
    for (uint32_t rank = 0; rank < count_servers(self); rank++) {
        char on[32];
        mw_mesh *server;
        mw_array rows = rows_of(self->update[rank * share], share);
        snprintf(on, sizeof on, "host=%u", rank);
        MW_TRY(mw_mesh_slice(self->servers, on, &server, err));
        mw_status status = mw_cast(server, "push", err, "T", &rows);
        mw_mesh_destroy(server);
        MW_TRY(status);
    }
    return MW_OK;
}

/* Fills the model's input and its probabilities, and gives the likeliest class. */
static int predict(const worker *self, const uint8_t *image, float input[ROW],
                   float odds[OUTPUTS]) {
    int best = 0;
    float total = 0;
    for (int i = 0; i < ROW; i++)
        input[i] = i < INPUTS ? (float)image[i] / 255 - 0.3F : 1;
    for (int output = 0; output < OUTPUTS; output++) {
        odds[output] = 0;
        for (int i = 0; i < ROW; i++)
            odds[output] += self->weights[output][i] * input[i];
        best = odds[output] > odds[best] ? output : best;
    }
    float highest = odds[best];
    for (int output = 0; output < OUTPUTS; output++)
        total += odds[output] = expf(odds[output] - highest);
    for (int output = 0; output < OUTPUTS; output++)
        odds[output] /= total;
    return best;
}

/* Adds one example's step to the update, and gives its loss. */
static double descend(worker *self, const uint8_t *image, int64_t label, float rate) {
    float input[ROW], odds[OUTPUTS];
    if (label < 0 || label >= OUTPUTS)
        return 0;
    predict(self, image, input, odds);
    for (int output = 0; output < OUTPUTS; output++)
        for (int i = 0; i < ROW; i++)
            self->update[output][i] -= rate * (odds[output] - (float)(output == label)) * input[i];
    return -log(odds[label] + 1e-12);
}

static mw_status run_epoch(worker *self, const examples *set, float rate, double *loss,
                           mw_error *err) {
    for (int64_t start = 0; start < set->count; start += BATCH_SIZE) {
        MW_TRY(pull(self, err));
        memset(self->update, 0, sizeof self->update);
        for (int64_t i = start; i < start + BATCH_SIZE && i < set->count; i++)
            *loss += descend(self, set->images + i * INPUTS, set->labels[i], rate / BATCH_SIZE);
        MW_TRY(push(self, err));
    }
    return mw_await(mw_barrier(self->servers), err);
}

static mw_status train(void *state, mw_message *message, mw_error *err) {
    worker *self = state;
    const mw_value *reference;
    mw_port *progress;
    examples set;
    int epochs;
    MW_TRY(mw_message_read(message, err, "{epochs: i, progress: P}", &epochs, &reference));
    MW_TRY(read_examples(self->data, &set, err));
    MW_TRY(mw_port_open(self->client, reference, &progress, err));
    mw_status status = MW_OK;
    for (int epoch = 1; status == MW_OK && epoch <= epochs; epoch++) {
        double loss = 0;
        status = run_epoch(self, &set, 0.05F / (float)(epoch * epoch), &loss, err);
        if (status == MW_OK)
            status =
                mw_port_send(progress, err, "{epoch: i, loss: f}", epoch, loss / (double)set.count);
    }
    mw_port_destroy(progress);
    return status;
}

static mw_status score(void *state, mw_message *message, mw_error *err) {
    worker *self = state;
    float input[ROW], odds[OUTPUTS];
    examples set;
    int right = 0;
    MW_TRY(read_examples(self->data, &set, err));
    MW_TRY(pull(self, err));
    for (int64_t i = 0; i < set.count; i++)
        right += predict(self, set.images + i * INPUTS, input, odds) == set.labels[i];
    return mw_message_reply(message, err, "i", right);
}

static mw_status load(void *state, mw_message *message, mw_error *err) {
    worker *self = state;
    mw_value_destroy(self->data);
    self->data = mw_value_copy(mw_message_get_argument(message));
    return read_examples(self->data, &(examples){0}, err);
}

static mw_status init(void *state, mw_message *message, mw_error *err) {
    worker *self = state;
    self->client = mw_message_get_client(message);
    return mw_await_mesh(mw_mesh_open(self->client, mw_message_get_argument(message)),
                         &self->servers, err);
}

static void cleanup(void *state) {
    mw_mesh_destroy(((worker *)state)->servers);
    mw_value_destroy(((worker *)state)->data);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(load, "{images: T, labels: T}", "Keeps these examples"),
    MW_ENDPOINT(train, "{epochs: i, progress: P}", "Learns from them, and reports each epoch"),
    MW_ENDPOINT(score, "", "Returns how many of them the model gets right"),
    {0},
};

const mw_class worker_class = {"worker", sizeof(worker), init, cleanup, .endpoints = endpoints};
