/* An actor module. A scorer keeps the test labels, and `score` replies with the confusion matrix of
 * its own rank's predictions. Labels and predictions are int64 tensors of [ranks, rows]. */
#include "score.h"

#include <milkweed/actor.h>

typedef struct scorer {
    mw_value *kept; /* holds `labels` */
    const int64_t *labels;
    int64_t rows;
} scorer;

static mw_status read_own_row(mw_message *message, const int64_t **row, int64_t *rows,
                              mw_error *err) {
    const mw_actor *actor = mw_message_get_actor(message);
    mw_array all;
    MW_TRY(mw_message_read(message, err, "T", &all));
    if (all.dtype != MW_INT64 || all.dims != 2 ||
        all.sizes[0] != mw_shape_count(mw_actor_get_shape(actor)))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "expected an int64 matrix with a row a rank");
    *rows = all.sizes[1];
    *row = (const int64_t *)all.data + mw_actor_rank(actor) * all.sizes[1];
    return MW_OK;
}

static mw_status init(void *state, mw_message *message, mw_error *err) {
    scorer *self = state;
    MW_TRY(read_own_row(message, &self->labels, &self->rows, err));
    self->kept = mw_value_copy(mw_message_get_argument(message));
    return MW_OK;
}

static void cleanup(void *state) {
    mw_value_destroy(((scorer *)state)->kept);
}

static mw_status score(void *state, mw_message *message, mw_error *err) {
    const scorer *self = state;
    const int64_t *predictions;
    int64_t rows;
    confusion matrix = {0};
    MW_TRY(read_own_row(message, &predictions, &rows, err));
    if (rows != self->rows)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "expected a prediction for each label");
    MW_TRY(confusion_add(&matrix, self->labels, predictions, rows, err));
    mw_array reply = confusion_array(&matrix);
    return mw_message_reply(message, err, "T", &reply);
}

static const mw_class scorer_class = {
    .name = "scorer",
    .state_size = sizeof(scorer),
    .init = init,
    .cleanup = cleanup,
    .endpoints =
        (const mw_endpoint[]){MW_ENDPOINT(score, "T", "Counts its share of the predictions"), {0}},
};

MW_MODULE(&scorer_class);
