/* A server has some of the weights, and applies updates as they come. */
#include "model.h"

typedef struct server {
    int64_t rows;
    float weights[OUTPUTS * ROW];
} server;

static mw_status init(void *state, mw_message *message, mw_error *err) {
    uint32_t servers = mw_shape_count(mw_actor_get_shape(mw_message_get_actor(message)));
    if (OUTPUTS % servers)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%u servers cannot share %d rows", servers,
                       OUTPUTS);
    ((server *)state)->rows = OUTPUTS / servers;
    return MW_OK;
}

static mw_status pull(void *state, mw_message *message, mw_error *err) {
    const server *self = state;
    mw_array rows = rows_of(self->weights, self->rows);
    return mw_message_reply(message, err, "T", &rows);
}

static mw_status push(void *state, mw_message *message, mw_error *err) {
    server *self = state;
    mw_array update;
    MW_TRY(mw_message_read(message, err, "T", &update));
    MW_TRY(check_rows(&update, self->rows, err));
    for (int64_t i = 0; i < self->rows * ROW; i++)
        self->weights[i] += ((const float *)update.data)[i];
    return MW_OK;
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(pull, "", "Returns its rows of the weights"),
    MW_ENDPOINT(push, "T", "Adds to them"),
    {0},
};

const mw_class server_class = {"server", sizeof(server), init, NULL, .endpoints = endpoints};

MW_MODULE(&server_class, &worker_class);
