/* Actors that are lent tensors, and that feed them. */
#include <milkweed/function.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct keeper {
    double total;
    int batches;
} keeper;

static mw_status absorb(void *state, mw_message *message, mw_error *err) {
    keeper *self = state;
    const float *x;
    int64_t count;
    MW_TRY(mw_invocation_read_input(mw_message_get_invocation(message), 0, MW_FLOAT32, &x, &count,
                                    err));
    for (int64_t i = 0; i < count; i++)
        self->total += x[i];
    return mw_message_reply(message, err, "I", (int64_t)(intptr_t)x);
}

static mw_status total(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "I", (int64_t)((keeper *)state)->total);
}

/* Leaves the input's old elements in the result, and sums them over the members. */
static mw_status swap(void *state, mw_message *message, mw_error *err) {
    mw_invocation *call = mw_message_get_invocation(message);
    float *x, *old;
    int64_t count;
    int failing;
    (void)state;
    MW_TRY(mw_message_read(message, err, "i", &failing));
    if (failing == (int)mw_message_rank(message))
        return MW_FAIL(err, MW_HANDLER_ERROR, "it refuses");
    MW_TRY(mw_invocation_update_input(call, 0, MW_FLOAT32, &x, &count, err));
    MW_TRY(mw_invocation_write_result(call, 0, MW_FLOAT32, &old, count, err));
    for (int64_t i = 0; i < count; i++)
        old[i] = x[i];
    return mw_communicate(call, err, MW_ALL_REDUCE, old, x, MW_FLOAT32, count, .reduction = MW_SUM);
}

/* Knows nothing of engines. */
static mw_status echo(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return mw_message_reply(message, err, "v", mw_message_get_argument(message));
}

static mw_status linger(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)err;
    while (!mw_message_cancelled(message))
        usleep(1000);
    return MW_OK;
}

static mw_status quit(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)message;
    return MW_FAIL(err, MW_HANDLER_ERROR, "it quits");
}

/* Batch 2 is broken for rank 3. */
static mw_status batch(void *state, mw_message *message, mw_error *err) {
    int64_t number, rank, size;
    MW_TRY(mw_message_read(message, err, "{batch: I, rank: I, size: I}", &number, &rank, &size));
    ((keeper *)state)->batches++;
    if (number == 2 && rank == 3)
        return MW_FAIL(err, MW_IO_ERROR, "the file is damaged");
    enum {
        COUNT = 100000
    };
    float *x = malloc(COUNT * sizeof *x);
    for (int i = 0; x && i < COUNT; i++)
        x[i] = (float)(number * size + rank);
    int64_t server = mw_actor_rank(mw_message_get_actor(message));
    mw_status status =
        mw_message_reply(message, err, "[T, T]", &(mw_array){MW_FLOAT32, 1, {COUNT}, x},
                         &(mw_array){MW_INT64, .data = &server});
    free(x);
    return status;
}

static mw_status batches(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "i", ((keeper *)state)->batches);
}

static const mw_endpoint endpoints[] = {MW_ENDPOINT(absorb, NULL, NULL),
                                        MW_ENDPOINT(total, NULL, NULL),
                                        MW_ENDPOINT(swap, "i", NULL),
                                        MW_ENDPOINT(echo, NULL, NULL),
                                        MW_ENDPOINT(linger, NULL, NULL),
                                        MW_ENDPOINT(quit, NULL, NULL),
                                        MW_ENDPOINT(batch, NULL, NULL),
                                        MW_ENDPOINT(batches, NULL, NULL),
                                        {0}};
static const mw_class keeper_class = {"keeper", sizeof(keeper), .endpoints = endpoints};
MW_MODULE(&keeper_class);
