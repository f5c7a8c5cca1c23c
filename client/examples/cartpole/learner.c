/* The learner spawns its own generators, and improves the policy by REINFORCE, with Adam's steps.
 * It changes the weights only when every generator has sent its round, and so has read them. */
#include "policy.h"

#include <stdlib.h>

enum {
    GENERATORS = 4,
    WEIGHTS = sizeof(policy) / sizeof(float)
};

typedef union weights {
    policy policy;
    float flat[WEIGHTS];
} weights;

typedef struct learner {
    mw_buffer *weights;
    mw_receiver *steps;
    mw_mesh *generators;
    weights mean, square; /* of the gradients */
    int rounds;
    float baseline; /* the last round's mean outcome */
} learner;

static void add_gradient(const policy *now, const step *taken, float baseline, policy *gradient) {
    float hidden[HIDDEN];
    float surprise = taken->pushed_right - policy_decide(now, taken->senses, hidden);
    float pull = surprise * (taken->outcome - baseline);
    for (int unit = 0; unit < HIDDEN; unit++) {
        float inward = pull * now->outer[unit] * (1 - hidden[unit] * hidden[unit]);
        gradient->outer[unit] += pull * hidden[unit];
        for (int sense = 0; sense < SENSES; sense++)
            gradient->inner[unit][sense] += inward * taken->senses[sense];
    }
}

static void ascend(learner *self, const weights *gradient, float scale) {
    weights *now = mw_buffer_get_data(self->weights);
    float rounds = (float)++self->rounds;
    for (int i = 0; i < WEIGHTS; i++) {
        float slope = gradient->flat[i] * scale;
        float mean = self->mean.flat[i] += 0.1F * (slope - self->mean.flat[i]);
        float square = self->square.flat[i] += 0.01F * (slope * slope - self->square.flat[i]);
        now->flat[i] += 0.03F * mean / (1 - powf(0.9F, rounds)) /
                        (sqrtf(square / (1 - powf(0.99F, rounds))) + 1e-8F);
    }
}

/* It goes through the rounds in rank order, so that every run is the same. */
static mw_status learn_from(learner *self, mw_value *const *rounds, int64_t *count, mw_error *err) {
    weights gradient = {0};
    double outcomes = 0;
    for (int rank = 0; rank < GENERATORS; rank++) {
        mw_array array;
        MW_TRY(mw_value_read(rounds[rank], err, "T", &array));
        const step *steps = array.data;
        for (int64_t i = 0; i < array.sizes[0]; i++) {
            add_gradient(mw_buffer_get_data(self->weights), &steps[i], self->baseline,
                         &gradient.policy);
            outcomes += steps[i].outcome;
        }
        *count += array.sizes[0];
    }
    self->baseline = (float)(outcomes / (double)*count);
    ascend(self, &gradient, 1 / (float)*count);
    return MW_OK;
}

static mw_status learn(void *state, mw_message *message, mw_error *err) {
    learner *self = state;
    mw_value *rounds[GENERATORS] = {0};
    int64_t count = 0;
    mw_status status = mw_cast(self->generators, "play", err, "");
    for (int i = 0; status == MW_OK && i < GENERATORS; i++) {
        mw_value *round;
        uint32_t rank;
        /* If a generator dies, this gives its error. */
        if ((status = mw_receiver_take(self->steps, MW_FOREVER, &round, &rank, err)) == MW_OK)
            rounds[rank] = round;
    }
    if (status == MW_OK)
        status = learn_from(self, rounds, &count, err);
    for (int rank = 0; rank < GENERATORS; rank++)
        mw_value_destroy(rounds[rank]);
    MW_TRY(status);
    return mw_message_reply(message, err, "f", (double)count / (GENERATORS * EPISODES));
}

static mw_status tell_generators(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "M", ((learner *)state)->generators);
}

static mw_status spawn_generators(learner *self, mw_client *client, const mw_port *steps,
                                  mw_error *err) {
    mw_value *argument;
    MW_TRY(mw_value_create(&argument, err, "{weights: B, steps: P}", self->weights, steps));
    mw_spawn_options options = {.size = sizeof options, .init = argument};
    mw_future *spawned = mw_spawn(client, "host=2,cpu=2", "generator", &options);
    mw_value_destroy(argument);
    return mw_await_mesh(spawned, &self->generators, err);
}

static mw_status init(void *state, mw_message *message, mw_error *err) {
    learner *self = state;
    mw_client *client = mw_message_get_client(message);
    unsigned short random[3] = {0};
    mw_port *steps;
    MW_TRY(mw_buffer_allocate(client, sizeof(weights), MW_READ_ONLY, &self->weights, err));
    for (int i = 0; i < WEIGHTS; i++)
        ((weights *)mw_buffer_get_data(self->weights))->flat[i] = (float)erand48(random) - 0.5F;
    MW_TRY(mw_channel_create(client, MW_MANY_SHOT, &steps, &self->steps, err));
    mw_status status = spawn_generators(self, client, steps, err);
    mw_port_destroy(steps);
    return status;
}

static void cleanup(void *state) {
    learner *self = state;
    mw_mesh_destroy(self->generators);
    mw_receiver_destroy(self->steps);
    mw_buffer_destroy(self->weights);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(learn, "", "Learns from one round, and returns its episodes' mean length"),
    {"generators", tell_generators, "", "Returns the mesh of its generators"},
    {0},
};

const mw_class learner_class = {"learner", sizeof(learner), init, cleanup, .endpoints = endpoints};

MW_MODULE(&learner_class, &generator_class);
