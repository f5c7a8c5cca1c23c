#include "model.h"

#include <math.h>

#define RATE 0.05
#define MOMENTUM 0.9

/* He's initialisation. Ranks draw different numbers, and all need the same weights: so they add up
 * their draws, which gives a normal one again. */
static mw_tensor *draw_weights(mw_scope *s, int64_t ranks, int64_t outputs, int64_t inputs) {
    double std = sqrt(2.0 / (double)(inputs * ranks));
    return mw_all_reduce(s, mw_normal(s, 0, std, outputs, inputs), MW_SUM, NULL);
}

model model_draw(mw_scope *s, int64_t ranks) {
    model m;
    mw_manual_seed(s, SEED);
    m.parameters[W1] = draw_weights(s, ranks, HIDDEN, PIXELS);
    m.parameters[B1] = mw_zeros(s, MW_FLOAT32, HIDDEN);
    m.parameters[W2] = draw_weights(s, ranks, CLASSES, HIDDEN);
    m.parameters[B2] = mw_zeros(s, MW_FLOAT32, CLASSES);
    for (int i = 0; i < PARAMETERS; i++)
        m.velocities[i] = mw_zeros_like(s, mw_requires_grad_(s, m.parameters[i]));
    return m;
}

mw_tensor *model_forward(const model *m, mw_scope *s, mw_tensor *images) {
    mw_tensor *const *p = m->parameters;
    mw_tensor *hidden = mw_relu(s, mw_linear(s, mw_div(s, images, 255), p[W1], p[B1]));
    return mw_linear(s, hidden, p[W2], p[B2]);
}

mw_tensor *model_learn(const model *m, mw_scope *s, mw_tensor *images, mw_tensor *labels,
                       double size) {
    mw_tensor *grads[PARAMETERS];
    mw_tensor *loss = mw_cross_entropy(s, model_forward(m, s, images), labels, MW_SUM);
    mw_grad(s, mw_div(s, loss, size), m->parameters, grads, PARAMETERS, .reduction = MW_SUM);
    for (int i = 0; i < PARAMETERS; i++)
        mw_sgd_step_(s, m->parameters[i], m->velocities[i], grads[i], RATE, MOMENTUM);
    return mw_detach(s, loss);
}
