/* A copy of the network on a mesh of its own, with a share of the images. */
#ifndef ELASTIC_REPLICA_H
#define ELASTIC_REPLICA_H

#include "../mnist/model.h"

#include <milkweed/milkweed.h>

enum {
    WEIGHTS = HIDDEN * PIXELS + HIDDEN + CLASSES * HIDDEN + CLASSES
};

/* The parameters, end to end. */
typedef struct weights {
    float values[WEIGHTS];
} weights;

typedef struct replica {
    const dataset *data;
    int64_t index; /* its rank in the data */

    mw_future *spawning; /* or else it has the rest */
    mw_mesh *mesh;
    mw_engines *engines;
    mw_scope *scope;
    model network;
    mw_tensor *images, *labels;
} replica;

/* Lets go of its mesh, if it has one, and asks for a new one, which it does not wait for. */
void replica_spawn(replica *r, mw_client *client, mw_device device);

/* Waits for that mesh, and gives it the images and a network as first drawn. */
MW_CHECK mw_status replica_set_up(replica *r, mw_error *err);
void replica_clear(replica *r);

/* Sends the weights, and the steps for some batches, whose rows are in the order that
 * dataset_shuffle has given. It does not wait for them. */
MW_CHECK mw_status replica_train(const replica *r, const weights *start, const int64_t *order,
                                 int64_t first_batch, int64_t batches, mw_error *err);

/* Waits for its weights, and adds them to `sum`. A failure adds nothing. */
MW_CHECK mw_status replica_add_weights(const replica *r, weights *sum, mw_error *err);

/* The accuracy of those weights on images that have been dealt to one rank. */
MW_CHECK mw_status replica_test(const replica *r, const weights *given, const dataset *test,
                                double *accuracy, mw_error *err);

#endif
