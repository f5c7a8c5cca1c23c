/* Measures messages and buffers between actors, on one host and on two, and prints the medians of
 * interleaved rounds. */
#include "api/clock.h"
#include "tests/bench/subjects.h"

#include <stdio.h>

enum {
    ROUNDS = 7,
    BUFFER_SIZE = 64 << 20
};

typedef struct scene {
    mw_mesh *asker, *near, *far;
} scene;

static double await_real(mw_future *future) {
    mw_value *value;
    double real;
    SUCCEEDS(mw_await_value(future, &value, &err));
    SUCCEEDS(mw_value_read(value, &err, "f", &real));
    mw_value_destroy(value);
    return real;
}

static double call_us(const scene *actors, const mw_mesh *other) {
    return 1e6 * await_real(mw_call(actors->asker, "time_messages", "[M, t]", other, false));
}

static double casts_per_s(const scene *actors, const mw_mesh *other) {
    return 10000 / await_real(mw_call(actors->asker, "time_messages", "[M, t]", other, true));
}

static double read_gb_s(const scene *actors, const mw_mesh *owner, bool allocated) {
    mw_value *buffer;
    SUCCEEDS(
        mw_await_value(mw_call(owner, "offer", "[i, t]", BUFFER_SIZE, allocated), &buffer, &err));
    double seconds = await_real(mw_call(actors->asker, "time_read", "[B, i]", buffer, BUFFER_SIZE));
    mw_value_destroy(buffer);
    return BUFFER_SIZE / 1e9 / seconds;
}

static double memcpy_gb_s(void) {
    static uint8_t from[BUFFER_SIZE], to[BUFFER_SIZE];
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    copy(to, memset(from, 7, BUFFER_SIZE), BUFFER_SIZE);
    int64_t start = mw_now();
    for (int i = 0; i < 8; i++)
        copy(to, from, BUFFER_SIZE);
    return 8.0 * BUFFER_SIZE / (double)(mw_now() - start);
}

int main(void) {
    static const char *const names[] = {"call_us, one host",     "call_us, two hosts",
                                        "casts_per_s, one host", "casts_per_s, two hosts",
                                        "memcpy_gb_s",           "read_gb_s, mapped",
                                        "read_gb_s, staged",     "read_gb_s, chunks"};
    enum {
        FIGURES = sizeof names / sizeof *names
    };
    double samples[FIGURES][ROUNDS];
    cluster *self = cluster_start(2, true);
    scene actors = {spawn_subject_on(self, "host0"), spawn_subject_on(self, "host0"),
                    spawn_subject_on(self, "host1")};
    for (int round = 0; round < ROUNDS; round++) {
        samples[0][round] = call_us(&actors, actors.near);
        samples[1][round] = call_us(&actors, actors.far);
        samples[2][round] = casts_per_s(&actors, actors.near);
        samples[3][round] = casts_per_s(&actors, actors.far);
        samples[4][round] = memcpy_gb_s();
        samples[5][round] = read_gb_s(&actors, actors.near, true);
        samples[6][round] = read_gb_s(&actors, actors.near, false);
        samples[7][round] = read_gb_s(&actors, actors.far, false);
    }
    for (size_t figure = 0; figure < FIGURES; figure++)
        printf("%-24s %12.2f\n", names[figure], quantile(samples[figure], ROUNDS, 0.5));
    dismiss(actors.asker);
    dismiss(actors.near);
    dismiss(actors.far);
    cluster_stop(self);
    return 0;
}
