/* A 784-256-10 network, and a step of its training. */
#ifndef MNIST_MODEL_H
#define MNIST_MODEL_H

#include "dataset.h"

#include <milkweed/tensor.h>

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

/* Its tensors belong to the scope that it was made in. Every rank has the same. */
typedef struct model {
    mw_tensor *parameters[PARAMETERS];
    mw_tensor *velocities[PARAMETERS];
} model;

/* The same for every mesh of that many ranks. */
model model_draw(mw_scope *s, int64_t ranks);

mw_tensor *model_forward(const model *m, mw_scope *s, mw_tensor *images);

/* Learns from a batch of `size` images, of which each rank has some. Gives the sum of this rank's
 * losses. Nothing here waits for the engines. */
mw_tensor *model_learn(const model *m, mw_scope *s, mw_tensor *images, mw_tensor *labels,
                       double size);

#endif
