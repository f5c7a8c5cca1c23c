/* Meshes come and go, and leave nothing behind in the client or the daemons. */
#include "cluster.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

/* AddressSanitizer holds freed memory back, and finds leaks by itself. */
#ifdef __SANITIZE_ADDRESS__
enum {
    CYCLES = 50,
    SLACK_KIB = 1 << 20
};
#else
enum {
    CYCLES = 1000,
    SLACK_KIB = 1024
};
#endif

typedef struct usage {
    long descriptors, children, segments, kib;
} usage;

/* Counts the paths that match under /proc/PID, or if there is a `word` their lines that have it. */
static long count(pid_t process, const char *pattern, const char *word) {
    char text[4096];
    glob_t found;
    snprintf(text, sizeof text, "/proc/%d/%s", (int)process, pattern);
    assert_int_equal(glob(text, 0, NULL, &found), 0);
    long total = word ? 0 : (long)found.gl_pathc;
    for (size_t i = 0; word && i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "re");
        while (file && fgets(text, sizeof text, file))
            for (const char *next = text; (next = strstr(next, word)); next++)
                total++;
        if (file)
            fclose(file);
    }
    globfree(&found);
    return total;
}

static usage measure(pid_t process) {
    char text[256];
    usage now = {count(process, "fd/*", NULL), count(process, "task/*/children", " "),
                 count(process, "maps", "memfd:"), 0};
    snprintf(text, sizeof text, "/proc/%d/status", (int)process);
    FILE *status = fopen(text, "re");
    REQUIRE(status);
    while (fgets(text, sizeof text, status))
        if (strncmp(text, "RssAnon:", 8) == 0)
            now.kib = strtol(text + 8, NULL, 10);
    fclose(status);
    return now;
}

static bool has_grown(usage before, usage after) {
    return after.descriptors > before.descriptors || after.children > before.children ||
           after.segments > before.segments || after.kib > before.kib + SLACK_KIB;
}

/* Descriptors are closed, and children reaped, a little after a stop has returned. */
static usage settle(pid_t process, usage wanted) {
    usage now = measure(process);
    for (int tries = 0; has_grown(wanted, now) && tries < 3000; tries++) {
        usleep(10000);
        now = measure(process);
    }
    return now;
}

static void cycle(mw_client *client, int times) {
    for (int i = 0; i < times; i++) {
        mw_mesh *probes = spawn_probes(client, "host=2");
        SUCCEEDS(mw_await(mw_call(probes, "get", ""), &err));
        dismiss(probes);
    }
}

/* The first cycles fill what is bounded: the heaps' caches, and the tenant's events. */
static void spawning_and_stopping_leaves_all_flat(void **state) {
    (void)state;
    cluster *self = cluster_start(2, true);
    const pid_t processes[] = {getpid(), self->service, self->agents[0], self->agents[1]};
    usage before[4];
    cycle(self->client, CYCLES * 6 / 10);
    mw_mesh *living = spawn_probes(self->client, "host=2");
    usage busy = measure(self->agents[0]);
    dismiss(living);
    for (int i = 0; i < 4; i++)
        before[i] = measure(processes[i]);
    REQUIRE(busy.children > 0 && busy.segments > 0 && has_grown(before[2], busy));
    cycle(self->client, CYCLES);
    for (int i = 0; i < 4; i++) {
        usage after = settle(processes[i], before[i]);
        printf("descriptors %ld to %ld, children %ld to %ld, segments %ld to %ld, KiB %ld to %ld\n",
               before[i].descriptors, after.descriptors, before[i].children, after.children,
               before[i].segments, after.segments, before[i].kib, after.kib);
        assert_false(has_grown(before[i], after));
    }
    cluster_stop(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(spawning_and_stopping_leaves_all_flat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
