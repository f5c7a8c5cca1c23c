/* A tensor of 5 GiB, by each way in and out, with every element checked. After each step it prints
 * the processes' peak memory so far, and it fails if one has held more than 256 MiB beyond the
 * tensor. It needs 6 GiB of memory, and 5 GiB in the temporary folder. */
#include "tests/e2e/matrix.h"
#include "tests/e2e/peak.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TENSOR_MIB = 5120,
    SPARE_MIB = 256
};

static const matrix upright = {.rows = 32768, .columns = 40960},
                    turned = {.rows = 32768, .columns = 40960, .transposed = true};
static pid_t processes[4];
static bool bounded = true;

static void report(const char *step) {
    printf("%-44s", step);
    for (size_t i = 0; i < 4; i++) {
        double peak = peak_mib(processes[i]) - (i == 3 ? TENSOR_MIB : 0);
        printf(" %8.1f", peak);
        bounded &= peak <= SPARE_MIB;
    }
    putchar('\n');
    fflush(stdout);
}

static void check(const mw_tensor *tensor, matrix expected) {
    SUCCEEDS(mw_tensor_read_to(tensor, NULL, 0, MW_TO_END, matrix_check, &expected, &err));
    REQUIRE(expected.next == expected.rows * expected.columns);
}

static uint64_t number_of(mw_engines *engines, const mw_tensor *tensor) {
    uint64_t number = 0;
    SUCCEEDS(mw_tensor_get_number(tensor, &number, &err));
    SUCCEEDS(mw_engines_sync(engines, &err));
    return number;
}

/* Its peak is sampled, since the one that wait4 gives starts from this process's. */
static double save_by_command(uint64_t number, char *path) {
    char text[32];
    snprintf(text, sizeof text, "%llu", (unsigned long long)number);
    char program[] = MW_BUILD_DIR "/bin/milkweed";
    char *arguments[] = {program, "fetch", "engines", text, "--output", path, NULL};
    pid_t command;
    int status;
    double peak = 0;
    REQUIRE(posix_spawn(&command, program, NULL, NULL, arguments, environ) == 0);
    for (; waitpid(command, &status, WNOHANG) == 0; usleep(50000))
        peak = read_peak_mib(command) > peak ? read_peak_mib(command) : peak;
    REQUIRE(status == 0);
    return peak;
}

static void move_both_ways(const cluster *self, mw_engines *engines) {
    char path[PATH_MAX];
    mw_scope *s = mw_scope_create(engines);
    mw_tensor *x = mw_zeros(s, MW_INT32, upright.rows, upright.columns), *view = mw_t(s, x);
    SUCCEEDS(mw_tensor_write_from(view, NULL, 0, MW_TO_END, matrix_make, (void *)&turned, &err));
    uint64_t number = number_of(engines, view);
    report("written to its transpose from a callback");
    check(view, turned);
    report("read from its transpose to a callback");
    SUCCEEDS(matrix_check_fetch(turned, start_plain_fetch(self, "engines", number), &err));
    report("the same by the plain Fetch");
    SUCCEEDS(mw_tensors_save(cluster_path(self, "large.npy", path), &(mw_named_tensor){.tensor = x},
                             1, NULL, &err));
    report("saved as .npy");
    mw_tensor_drop(x);
    mw_tensor_drop(view);
    number = number_of(engines, mw_load(s, path, NULL));
    unlink(path);
    report("loaded from that");
    cluster_path(self, "large.safetensors", path);
    double peak = save_by_command(number, path);
    matrix_check_file(upright, path, NULL);
    unlink(path);
    report("saved as .safetensors by milkweed fetch");
    printf("the command's peak: %.1f\n", peak);
    bounded &= peak <= SPARE_MIB;
    mw_scope_destroy(s);
}

int main(void) {
    cluster *self = cluster_start(1, true);
    mw_spawn_options options = {.size = sizeof options, .name = "engines"};
    mw_mesh *actors, *probes;
    mw_engines *engines;
    SUCCEEDS(mw_await_mesh(mw_spawn(self->client, "", "engine", &options), &actors, &err));
    SUCCEEDS(mw_await_mesh(mw_spawn_actors(actors, "probe", NULL), &probes, &err));
    SUCCEEDS(mw_engines_create(actors, &engines, &err));
    memcpy(processes, (pid_t[]){getpid(), self->service, self->agents[0], pid_of(probes, 0)},
           sizeof processes);
    printf("%-44s %8s %8s %8s %8s\n", "peak MiB beyond the tensor", "client", "service", "agent",
           "proc");
    move_both_ways(self, engines);
    mw_engines_destroy(engines);
    dismiss(probes);
    dismiss(actors);
    cluster_stop(self);
    if (!bounded)
        puts("a target was missed");
    return !bounded;
}
