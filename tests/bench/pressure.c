/* What heavy traffic does to the rest, with the service and the agent in processes of their own:
 * each process's peak memory while 10 GB are cast at a slow actor, and small calls during a
 * transfer of 2 GiB. It fails if a target is missed. */
#include "api/clock.h"
#include "tests/bench/subjects.h"
#include "tests/e2e/peak.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

/* The peak after all of it against that after a tenth, and the longest wait against the transfer.
 */
#define GROWTH_MAX 1.5

/* A peak can also rise by chance, as the buffers of a few windows come to be in use at once. */
#define SLACK_MIB 32
#define STALL_MAX 0.25

enum {
    CASTS = 10000,
    CAST_SIZE = 1000000,
    SAMPLES_MAX = 1 << 20
};

static bool memory_stays_flat(const cluster *self, const mw_mesh *slow) {
    static const char payload[CAST_SIZE];
    static const char *const names[] = {"client", "service", "agent", "proc"};
    pid_t processes[] = {getpid(), self->service, self->agents[0],
                         (pid_t)await_int(mw_call(slow, "tell_pid", ""))};
    double early[4] = {0};
    bool flat = true;
    for (int sent = 1; sent <= CASTS; sent++) {
        SUCCEEDS(mw_cast(slow, "sink", &err, "b", payload, sizeof payload));
        for (size_t i = 0; sent == CASTS / 10 && i < 4; i++)
            early[i] = peak_mib(processes[i]);
    }
    REQUIRE(await_int(mw_call(slow, "sink", "b", "", (size_t)0)) == (int64_t)CASTS * CAST_SIZE);
    printf("peak MiB   after 1 GB  after 10 GB  ratio (at most %.1f, or %d MiB more)\n", GROWTH_MAX,
           SLACK_MIB);
    for (size_t i = 0; i < 4; i++) {
        double late = peak_mib(processes[i]);
        printf("%-10s %10.1f %12.1f %6.2f\n", names[i], early[i], late, late / early[i]);
        flat &= late <= GROWTH_MAX * early[i] || late <= early[i] + SLACK_MIB;
    }
    return flat;
}

static atomic_bool transferred;

static void *transfer(void *mesh) {
    void *zeros = mmap(NULL, 2048 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(zeros != MAP_FAILED);
    REQUIRE(await_int(mw_call(mesh, "sink", "b", zeros, 2048 * MIB)) == 2048 * MIB);
    munmap(zeros, 2048 * MIB);
    transferred = true;
    return NULL;
}

/* From the same client, to another actor on the same host. */
static bool small_calls_go_on(const cluster *self, const mw_mesh *other) {
    static double waits[SAMPLES_MAX];
    mw_mesh *receiver = spawn_subject_on(self, "host0");
    size_t count = 0;
    pthread_t thread;
    int64_t start = mw_now();
    REQUIRE(pthread_create(&thread, NULL, transfer, receiver) == 0);
    while (count < SAMPLES_MAX && (!count || !transferred)) {
        int64_t sent = mw_now();
        REQUIRE(await_int(mw_call(other, "echo", "I", sent)) == sent);
        waits[count++] = (double)(mw_now() - sent) / 1e6;
    }
    pthread_join(thread, NULL);
    double total = (double)(mw_now() - start) / 1e6;
    double longest = quantile(waits, count, 1);
    printf("2 GiB took %.0f ms, in which %zu small calls were answered: median %.1f ms, longest "
           "%.1f ms, ratio %.3f (at most %.2f)\n",
           total, count, quantile(waits, count, 0.5), longest, longest / total, STALL_MAX);
    dismiss(receiver);
    return longest <= STALL_MAX * total;
}

int main(void) {
    cluster *self = cluster_start(1, true);
    mw_mesh *slow = spawn_subject_on(self, "host0");
    bool flat = memory_stays_flat(self, slow);
    bool answering = small_calls_go_on(self, slow);
    dismiss(slow);
    cluster_stop(self);
    if (!flat || !answering)
        puts("a target was missed");
    return !flat || !answering;
}
