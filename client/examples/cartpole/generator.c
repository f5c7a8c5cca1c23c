/* A generator reads the learner's weights from its buffer, plays, and sends it what happened. The
 * physics is that of Barto, Sutton and Anderson's cart and pole. */
#include "policy.h"

#include <stdlib.h>
#include <string.h>

typedef struct generator {
    mw_buffer *weights;
    mw_port *learner;
    unsigned short random[3];
    step steps[EPISODES * STEPS_MAX];
} generator;

enum {
    POSITION,
    SPEED,
    ANGLE,
    SPIN
};

/* Moves the world on by 20 ms, and says whether the pole is still up and the cart on its track. */
static bool push(float world[SENSES], bool right) {
    const float gravity = 9.8F, pole_mass = 0.1F, mass = 1.1F, reach = 0.5F, tick = 0.02F;
    float sine = sinf(world[ANGLE]), cosine = cosf(world[ANGLE]);
    float thrust =
        ((right ? 10.0F : -10.0F) + pole_mass * reach * world[SPIN] * world[SPIN] * sine) / mass;
    float twist = (gravity * sine - cosine * thrust) /
                  (reach * (4.0F / 3 - pole_mass * cosine * cosine / mass));
    world[POSITION] += tick * world[SPEED];
    world[SPEED] += tick * (thrust - pole_mass * reach * twist * cosine / mass);
    world[ANGLE] += tick * world[SPIN];
    world[SPIN] += tick * twist;
    return fabsf(world[POSITION]) < 2.4F && fabsf(world[ANGLE]) < 0.21F;
}

/* Returns its length. */
static int play_episode(generator *self, const policy *weights, step *steps) {
    float world[SENSES], hidden[HIDDEN];
    int count = 0;
    bool up = true;
    for (int sense = 0; sense < SENSES; sense++)
        world[sense] = (float)(erand48(self->random) - 0.5) / 10;
    for (; up && count < STEPS_MAX; count++) {
        bool right = erand48(self->random) < policy_decide(weights, world, hidden);
        memcpy(steps[count].senses, world, sizeof world);
        steps[count].pushed_right = right;
        up = push(world, right);
    }
    /* One that was won would have gone on. */
    float outcome = up ? 100 : 0;
    for (int i = count; i-- > 0;)
        steps[i].outcome = outcome = 1 + 0.99F * outcome;
    return count;
}

static mw_status play(void *state, mw_message *message, mw_error *err) {
    generator *self = state;
    policy weights;
    int64_t count = 0;
    (void)message;
    MW_TRY(mw_await(mw_buffer_read(self->weights, 0, &weights, sizeof weights), err));
    for (int episode = 0; episode < EPISODES; episode++)
        count += play_episode(self, &weights, self->steps + count);
    return mw_port_send(self->learner, err, "T",
                        &(mw_array){MW_FLOAT32, 2, {count, STEP_FLOATS}, self->steps});
}

static mw_status tell_transport(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "s",
                            mw_buffer_get_transport(((generator *)state)->weights));
}

static mw_status init(void *state, mw_message *message, mw_error *err) {
    generator *self = state;
    mw_client *client = mw_message_get_client(message);
    const mw_value *weights, *learner;
    self->random[2] = (unsigned short)(1 + mw_actor_rank(mw_message_get_actor(message)));
    MW_TRY(mw_message_read(message, err, "{weights: B, steps: P}", &weights, &learner));
    MW_TRY(mw_buffer_open(client, weights, &self->weights, err));
    return mw_port_open(client, learner, &self->learner, err);
}

static void cleanup(void *state) {
    mw_buffer_destroy(((generator *)state)->weights);
    mw_port_destroy(((generator *)state)->learner);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(play, "", "Plays a round with the learner's present weights"),
    {"transport", tell_transport, "", "Returns how the weights reach it"},
    {0},
};

const mw_class generator_class = {"generator", sizeof(generator), init, cleanup,
                                  .endpoints = endpoints};
