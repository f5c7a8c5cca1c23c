/* What Stop says of the errors that nobody has fetched. */
#include "tests/e2e/tensor_job.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Poisoned on the ranks whose index is not 0. */
static mw_tensor *spoil(mw_scope *s, const int64_t indices[4]) {
    return mw_index_select(s, mw_ones(s, MW_FLOAT32, 1), 0, deal_to_four(s, indices));
}

static void leave(job j) {
    mw_scope_destroy(j.scope);
    mw_engines_destroy(j.engines);
}

static void stop_gives_the_lowest_ranks_error_and_stops_the_mesh(void **state) {
    job j = start(state, "host=2,gpu=2");
    mw_error failure;
    spoil(j.scope, (int64_t[]){0, 0, 0, 7});
    spoil(j.scope, (int64_t[]){0, 0, 8, 0});
    spoil(j.scope, (int64_t[]){0, 0, 9, 0});
    leave(j);
    assert_int_equal(mw_await(mw_stop(j.actors, 0), &failure), MW_INVALID_ARGUMENT);
    REQUIRE(strstr(failure.message, "has stopped, with an error that was never fetched: "
                                    "tensor_stop_test.c:"));
    REQUIRE(strstr(failure.message, "at host=1,gpu=0: the index 8"));
    FAILS(MW_NOT_FOUND, "stopped", mw_await(mw_call(j.actors, "epoch", NULL), &err));
    dismiss(j.actors);
}

static void stop_is_silent_about_what_was_fetched_or_synced(void **state) {
    job j = start(state, "host=2,gpu=2");
    spoil(j.scope, (int64_t[]){0, 3, 0, 0});
    FAILS(MW_INVALID_ARGUMENT, "the index 3", mw_engines_sync(j.engines, &err));
    SPOILT(MW_INVALID_ARGUMENT, "the index 4", spoil(j.scope, (int64_t[]){4, 5, 6, 7}), NULL);
    leave(j);
    dismiss(j.actors);
}

static void the_procs_stop_reports_for_their_engines(void **state) {
    mw_mesh *procs = NULL;
    job j = {0};
    SUCCEEDS(mw_await_mesh(mw_spawn_procs(((cluster *)*state)->client, "host=2,gpu=2", NULL),
                           &procs, &err));
    SUCCEEDS(mw_await_mesh(mw_spawn_actors(procs, "engine", NULL), &j.actors, &err));
    SUCCEEDS(mw_engines_create(j.actors, &j.engines, &err));
    j.scope = mw_scope_create(j.engines);
    spoil(j.scope, (int64_t[]){0, 5, 0, 6});
    leave(j);
    FAILS(MW_INVALID_ARGUMENT, "at host=0,gpu=1: the index 5", mw_await(mw_stop(procs, 0), &err));
    dismiss(j.actors);
    dismiss(procs);
}

static void the_command_line_fails_with_it(void **state) {
    mw_spawn_options options = {.size = sizeof options, .name = "spoilt", .detached = true};
    job j = start_with(state, "host=2,gpu=2", &options);
    char *command[] = {MW_BUILD_DIR "/bin/milkweed", "stop", "spoilt", NULL};
    char said[1024] = "";
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status;
    FILE *errors = tmpfile();
    REQUIRE(errors);
    spoil(j.scope, (int64_t[]){0, 0, 0, 7});
    leave(j);
    SUCCEEDS(mw_await(mw_barrier(j.actors), &err));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
    assert_int_equal(posix_spawn(&child, command[0], &actions, NULL, command, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 1);
    REQUIRE(pread(fileno(errors), said, sizeof said - 1, 0) > 0);
    fclose(errors);
    REQUIRE(strstr(said, "never fetched") && strstr(said, "the index 7"));
    dismiss(j.actors);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stop_gives_the_lowest_ranks_error_and_stops_the_mesh),
        cmocka_unit_test(stop_is_silent_about_what_was_fetched_or_synced),
        cmocka_unit_test(the_procs_stop_reports_for_their_engines),
        cmocka_unit_test(the_command_line_fails_with_it),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down) != 0;
}
