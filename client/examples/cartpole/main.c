/* Reinforcement learning: a learner and four generators teach a cart to balance a pole. The weights
 * go out through a buffer, and the episodes come back through a channel.
 *
 *     milkweed dev --hosts 2 -- milkweed-cartpole
 */
#include "../module_path.h"

#include <milkweed/milkweed.h>

enum {
    ROUNDS_MAX = 300,
    GOAL = 475 /* steps of an episode, on average, of at most 500 */
};

typedef struct job {
    mw_client *client;
    mw_mesh *learner, *generators;
    mw_value *value;
    mw_value_mesh *transports;
} job;

/* Keeps the future's value until the next one. */
static mw_status await(job *j, mw_future *future, mw_error *err) {
    mw_value_destroy(j->value);
    return mw_await_value(future, &j->value, err);
}

static mw_status show_generators(job *j, mw_error *err) {
    MW_TRY(await(j, mw_call_one(j->learner, "generators", ""), err));
    MW_TRY(mw_await_mesh(mw_mesh_open(j->client, j->value), &j->generators, err));
    MW_TRY(mw_await_values(mw_call(j->generators, "transport", ""), &j->transports, err));
    for (uint32_t rank = 0; rank < mw_shape_count(mw_mesh_get_shape(j->generators)); rank++) {
        const mw_value *reply;
        const char *transport;
        MW_TRY(mw_value_mesh_get(j->transports, rank, &reply, err));
        MW_TRY(mw_value_read(reply, err, "s", &transport));
        printf("generator %u on %s gets its weights: %s\n", rank,
               mw_mesh_get_host_name(j->generators, rank), transport);
    }
    return MW_OK;
}

static mw_status run(job *j, mw_error *err) {
    char path[PATH_MAX];
    mw_spawn_options options = {.size = sizeof options, .module = module_path("cartpole", path)};
    MW_TRY(mw_connect(NULL, &j->client, err));
    MW_TRY(mw_await_mesh(mw_spawn(j->client, "", "learner", &options), &j->learner, err));
    MW_TRY(show_generators(j, err));
    for (int round = 1; round <= ROUNDS_MAX; round++) {
        double steps;
        MW_TRY(await(j, mw_call_one(j->learner, "learn", ""), err));
        MW_TRY(mw_value_read(j->value, err, "f", &steps));
        if (round % 5 == 1 || steps >= GOAL)
            printf("round %d: the pole stays up for %.1f steps\n", round, steps);
        if (steps >= GOAL)
            return MW_OK;
    }
    return MW_FAIL(err, MW_TIMEOUT, "the pole still falls after %d rounds", ROUNDS_MAX);
}

int main(void) {
    job j = {0};
    mw_error err;
    mw_status status = run(&j, &err);
    if (status != MW_OK)
        fprintf(stderr, "milkweed-cartpole: %s\n", err.message);
    mw_value_mesh_destroy(j.transports);
    mw_value_destroy(j.value);
    mw_mesh_destroy(j.generators);
    mw_mesh_destroy(j.learner);
    mw_client_destroy(j.client);
    return status != MW_OK;
}
