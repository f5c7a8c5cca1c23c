/* The policy that the generators play and the learner improves: a small network from what the cart
 * and its pole are doing to the probability of a push to the right. */
#ifndef CARTPOLE_POLICY_H
#define CARTPOLE_POLICY_H

#include <math.h>
#include <milkweed/actor_client.h>

enum {
    SENSES = 4,
    HIDDEN = 16,
    STEPS_MAX = 500, /* an episode that lasts this long is won */
    EPISODES = 4     /* that a generator plays in a round */
};

typedef struct policy {
    float inner[HIDDEN][SENSES];
    float outer[HIDDEN];
} policy;

/* One step of an episode, as a row of a tensor. */
typedef struct step {
    float senses[SENSES];
    float pushed_right;
    float outcome; /* the discounted number of steps that followed */
} step;

#define STEP_FLOATS (sizeof(step) / sizeof(float))

extern const mw_class generator_class, learner_class;

static inline float policy_decide(const policy *weights, const float senses[SENSES],
                                  float hidden[HIDDEN]) {
    float sum = 0;
    for (int unit = 0; unit < HIDDEN; unit++) {
        float input = 0;
        for (int sense = 0; sense < SENSES; sense++)
            input += weights->inner[unit][sense] * senses[sense];
        hidden[unit] = tanhf(input);
        sum += weights->outer[unit] * hidden[unit];
    }
    return 1 / (1 + expf(-sum));
}

#endif
