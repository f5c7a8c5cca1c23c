/* One tenant's median call while another floods the service, against its median when all is idle.
 * The flooder is a process of its own on the same cores. It fails if the target is missed. */
#include "api/clock.h"
#include "tests/bench/subjects.h"
#include "tests/e2e/rpc.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define RATIO_MAX 3.0

enum {
    THREADS = 4,
    IN_FLIGHT = 1000,
    ROUNDS = 3,
    SAMPLES_MAX = 1 << 16
};

static const char *const floods[] = {"casts",     "calls",   "listings",
                                     "megabytes", "replies", "handshakes"};
static cluster flooded;

static void flood_once(const char *kind, mw_client *client, const mw_mesh *probe) {
    static const char megabyte[1 << 20];
    mw_future *futures[IN_FLIGHT];
    if (strcmp(kind, "casts") == 0) {
        SUCCEEDS(mw_cast(probe, "add", &err, "i", 1));
    } else if (strcmp(kind, "megabytes") == 0) {
        SUCCEEDS(mw_cast(probe, "echo", &err, "b", megabyte, sizeof megabyte));
    } else if (strcmp(kind, "replies") == 0) {
        SUCCEEDS(mw_await(mw_call(probe, "produce", "i", 32 << 20), &err));
    } else if (strcmp(kind, "handshakes") == 0) {
        Pb__ListHostsRequest request = PB__LIST_HOSTS_REQUEST__INIT;
        SUCCEEDS(rpc_run(&flooded, "/milkweed.v1.Mesh/ListHosts", &request.base, &err));
    } else {
        for (size_t i = 0; i < IN_FLIGHT; i++)
            futures[i] = *kind == 'c' ? mw_call(probe, "get", "") : mw_list_hosts(client);
        for (size_t i = 0; i < IN_FLIGHT; i++)
            SUCCEEDS(mw_await(futures[i], &err));
    }
}

static void *flood(void *kind) {
    mw_client *client;
    SUCCEEDS(mw_connect(NULL, &client, &err));
    mw_mesh *probe =
        strcmp(kind, "replies") == 0 ? spawn_class(client, "", "tester") : spawn_probes(client, "");
    flood_once(kind, client, probe);
    REQUIRE(write(STDOUT_FILENO, "", 1) == 1);
    for (;;)
        flood_once(kind, client, probe);
    return NULL;
}

static int be_the_flooder(char **argv) {
    pthread_t thread;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    snprintf(flooded.folder, sizeof flooded.folder, "%s", argv[2]);
    snprintf(flooded.address, sizeof flooded.address, "%s", argv[3]);
    for (int i = 1; i < THREADS; i++)
        REQUIRE(pthread_create(&thread, NULL, flood, argv[1]) == 0);
    return flood(argv[1]) != NULL;
}

/* Returns once each of its links has begun. */
static pid_t start_flooder(cluster *self, const char *kind) {
    char *arguments[] = {"bench_flood", (char *)kind, self->folder, self->address, NULL};
    posix_spawn_file_actions_t actions;
    int ready[2];
    pid_t flooder;
    REQUIRE(pipe(ready) == 0 && posix_spawn_file_actions_init(&actions) == 0);
    posix_spawn_file_actions_adddup2(&actions, ready[1], STDOUT_FILENO);
    REQUIRE(posix_spawn(&flooder, "/proc/self/exe", &actions, NULL, arguments, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ready[1]);
    for (int i = 0; i < THREADS; i++)
        REQUIRE(read(ready[0], &(char){0}, 1) == 1);
    close(ready[0]);
    return flooder;
}

/* The calls start a millisecond apart, so that the quiet moments do not get most of them. */
static double median_call(const mw_mesh *probe, double seconds) {
    static double waits[SAMPLES_MAX];
    size_t count = 0;
    for (int64_t end = mw_deadline(seconds); mw_now() < end; usleep(1000)) {
        int64_t sent = mw_now();
        SUCCEEDS(mw_await(mw_call(probe, "get", ""), &err));
        waits[count++] = (double)(mw_now() - sent) / 1e3;
    }
    return quantile(waits, count, 0.5);
}

static bool measure(cluster *self, const mw_mesh *probe, const char *kind) {
    double idle[ROUNDS], busy[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        idle[round] = median_call(probe, 0.3);
        pid_t flooder = start_flooder(self, kind);
        busy[round] = median_call(probe, 1.5);
        REQUIRE(WIFSIGNALED(cluster_signal(&flooder, SIGTERM)));
        while (await_count(mw_list_meshes(self->client)))
            usleep(10000);
    }
    double calm = quantile(idle, ROUNDS, 0.5);
    double stormy = quantile(busy, ROUNDS, 0.5);
    printf("%-10s %8.0f %11.0f %6.2f\n", kind, calm, stormy, stormy / calm);
    return stormy <= RATIO_MAX * calm;
}

int main(int argc, char **argv) {
    if (argc == 4)
        return be_the_flooder(argv);
    cluster *self = cluster_start(1, true);
    mw_client *bob = cluster_connect(self, "bob");
    mw_mesh *probe = spawn_probes(bob, "");
    bool met = true;
    printf("flood      idle, us  flooded, us  ratio (at most %.0f)\n", RATIO_MAX);
    for (size_t i = 0; i < sizeof floods / sizeof *floods; i++)
        met &= measure(self, probe, floods[i]);
    dismiss(probe);
    mw_client_destroy(bob);
    cluster_stop(self);
    if (!met)
        puts("the target was missed");
    return !met;
}
