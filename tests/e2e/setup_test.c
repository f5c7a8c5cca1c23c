/* Environment variables and set-up hooks. */
#include "tests/e2e/subject.h"
#include "tests/e2e/workers.h"

#include <netinet/in.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#define VARIABLES(...) ((const char *const[]){__VA_ARGS__, NULL})

static mw_client *client_of(void **state) {
    return ((cluster *)*state)->client;
}

static void variables_reach_the_procs_and_no_other_place(void **state) {
    mw_spawn_options options = {.environment = VARIABLES("TOKEN=old", "TOKEN=s3cret a=b",
                                                         "EMPTY=", "OPENBLAS_NUM_THREADS=3")};
    mw_mesh *workers = spawn_workers(client_of(state), "host=2", options);
    mw_mesh *plain = spawn_workers(client_of(state), "", (mw_spawn_options){0});
    assert_string_equal(run_shell(workers, "echo $TOKEN,${EMPTY-unset},$OPENBLAS_NUM_THREADS"),
                        "s3cret a=b,,3\ns3cret a=b,,3\n");
    assert_string_equal(run_shell(plain, "echo ${TOKEN-unset},${RANK-unset}"), "unset,unset\n");
    /* The shell's parent is the proc, and that one's is the launcher. */
    assert_string_equal(run_shell(workers,
                                  "cd /proc; launcher=$(cut -d' ' -f4 $PPID/stat); "
                                  "cat $launcher/environ $launcher/cmdline $PPID/environ | "
                                  "tr '\\0' '\\n' | grep -e s3cret -e ^launch$"),
                        "launch\nlaunch\n");
    dismiss(plain);
    dismiss(workers);
}

static void expect_refusal(void **state, mw_status code, const char *words, const char *variable) {
    mw_error refusal;
    mw_spawn_options options = {.environment = VARIABLES("GOOD=1", variable)};
    assert_int_equal(mw_await(start_workers(client_of(state), "", options), &refusal), code);
    assert_non_null(strstr(refusal.message, words));
    assert_null(strstr(refusal.message, "s3cret"));
}

static void bad_variables_are_refused_and_not_quoted(void **state) {
    static char huge[70000] = "HUGE=s3cret";
    memset(huge + 11, 'x', sizeof huge - 12);
    expect_refusal(state, MW_INVALID_ARGUMENT, "number 2 is not NAME=VALUE", "s3cret");
    expect_refusal(state, MW_INVALID_ARGUMENT, "number 2 is not NAME=VALUE", "=s3cret");
    expect_refusal(state, MW_INVALID_ARGUMENT, "number 2 is not NAME=VALUE", "1A=s3cret");
    expect_refusal(state, MW_INVALID_ARGUMENT, "number 2 is not NAME=VALUE", "A B=s3cret");
    expect_refusal(state, MW_INVALID_ARGUMENT, "KEY is not UTF-8", "KEY=s3cret\xff");
    expect_refusal(state, MW_INVALID_ARGUMENT, "hands out the GPUs", "CUDA_VISIBLE_DEVICES=0");
    expect_refusal(state, MW_TOO_LARGE, "64 KiB", huge);

    Pb__ProcSpec procs = PB__PROC_SPEC__INIT;
    procs.environment = (char *[]){"CUDA_VISIBLE_DEVICES=0"};
    procs.n_environment = 1;
    Pb__SpawnRequest spawn = PB__SPAWN_REQUEST__INIT;
    spawn.name = "greedy";
    spawn.where_case = PB__SPAWN_REQUEST__WHERE_PROCS;
    spawn.procs = &procs;
    FAILS(MW_INVALID_ARGUMENT, "hands out", rpc_run(*state, MESH("Spawn"), &spawn.base, &err));
}

static void rank_variables_agree_and_the_port_is_free(void **state) {
    mw_spawn_options options = {.rank_variables = true};
    mw_mesh *workers = spawn_workers(client_of(state), "host=2,gpu=2", options);
    assert_string_equal(run_shell(workers, "echo $RANK/$WORLD_SIZE,$LOCAL_RANK/$LOCAL_WORLD_SIZE"),
                        "0/4,0/2\n1/4,1/2\n2/4,0/2\n3/4,1/2\n");
    const char *masters = run_shell(workers, "echo $MASTER_ADDR:$MASTER_PORT");
    assert_memory_equal(masters, "127.0.0.1:", 10);
    size_t length = strcspn(masters, "\n") + 1;
    assert_memory_equal(masters, masters + length, 3 * length);
    struct sockaddr_in any = {.sin_family = AF_INET,
                              .sin_port = htons((uint16_t)strtol(masters + 10, NULL, 10))};
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(server >= 0 && any.sin_port);
    assert_int_equal(bind(server, (struct sockaddr *)&any, sizeof any), 0);
    close(server);
    dismiss(workers);
    options.environment = VARIABLES("MASTER_PORT=7");
    workers = spawn_workers(client_of(state), "", options);
    assert_string_equal(run_shell(workers, "echo $RANK/$WORLD_SIZE,$MASTER_PORT"), "0/1,7\n");
    dismiss(workers);
}

static void the_default_hook_runs_once_with_one_thread_after_the_variables(void **state) {
    static const char notes[] = "run 1: 0 of host=2,gpu=2, 0 of 2 here, 1 thread, red, no marker\n"
                                "run 1: 1 of host=2,gpu=2, 1 of 2 here, 1 thread, red, no marker\n"
                                "run 1: 2 of host=2,gpu=2, 0 of 2 here, 1 thread, red, no marker\n"
                                "run 1: 3 of host=2,gpu=2, 1 of 2 here, 1 thread, red, no marker\n";
    mw_spawn_options red = {.size = sizeof red, .environment = VARIABLES("COLOUR=red")};
    mw_spawn_options guest = {.size = sizeof guest, .module = WORKER(1)};
    mw_mesh *meshes[3] = {spawn_workers(client_of(state), "host=2,gpu=2", red)};
    red.setup_module = WORKER(1);
    SUCCEEDS(
        mw_await_mesh(mw_spawn(client_of(state), "host=2,gpu=2", "probe", &red), &meshes[1], &err));
    red.setup_module = NULL;
    red.module = WORKER(2);
    SUCCEEDS(
        mw_await_mesh(mw_spawn_procs(client_of(state), "host=2,gpu=2", &red), &meshes[2], &err));
    for (size_t i = 0; i < 3; i++) {
        mw_mesh *guests;
        SUCCEEDS(mw_await_mesh(mw_spawn_actors(meshes[i], "worker", &guest), &guests, &err));
        assert_string_equal(run_shell(guests, "echo $NOTE"), notes);
        FAILS(MW_INVALID_ARGUMENT, "set up already",
              mw_await(mw_spawn_actors(meshes[i], "worker", &red), &err));
        mw_mesh_destroy(guests);
        dismiss(meshes[i]);
    }
}

static void a_hook_that_fails_or_is_missing_fails_the_spawn(void **state) {
    mw_client *client = client_of(state);
    mw_spawn_options options = {.size = sizeof options, .module = WORKER(1), .setup = "refuse"};
    FAILS(MW_IO_ERROR, "at host=1,gpu=1 on host1: set-up failed: no licence for rank 3",
          mw_await(start_workers(client, "host=2,gpu=2", options), &err));
    FAILS(MW_IO_ERROR, "no licence", mw_await(mw_spawn_procs(client, "gpu=3", &options), &err));
    options.setup = "fall";
    FAILS(MW_CRASHED, "SIGTERM", mw_await(mw_spawn_procs(client, "", &options), &err));
    options.setup = "exit";
    FAILS(MW_NOT_FOUND, "MW_NAMED_SETUP(exit)", mw_await(start_workers(client, "", options), &err));
    options.module = NULL;
    FAILS(MW_INVALID_ARGUMENT, "needs its module",
          mw_await(mw_spawn(client, "", "probe", &options), &err));
    options = (mw_spawn_options){.size = sizeof options, .setup_module = MW_TEST_ACTORS};
    FAILS(MW_NOT_FOUND, "no MW_SETUP", mw_await(mw_spawn(client, "", "probe", &options), &err));
    assert_int_equal(await_count(mw_list_meshes(client)), 0);
}

static void post(const mw_log_line *line, void *semaphore) {
    (void)line;
    sem_post(semaphore);
}

static void a_spawn_whose_hook_hangs_can_be_stopped(void **state) {
    sem_t hanging;
    mw_client *client;
    sem_init(&hanging, 0, 0);
    mw_connect_options how = {.size = sizeof how, .on_log = post, .log_context = &hanging};
    SUCCEEDS(mw_connect(&how, &client, &err));
    mw_future *spawn =
        start_workers(client, "", (mw_spawn_options){.name = "stuck", .setup = "hang"});
    sem_wait(&hanging);
    SUCCEEDS(mw_await(mw_stop_named(client_of(state), "stuck", 0), &err));
    FAILS(MW_STOPPED, "stuck", mw_await(spawn, &err));
    mw_client_destroy(client);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_reach_the_procs_and_no_other_place),
        cmocka_unit_test(bad_variables_are_refused_and_not_quoted),
        cmocka_unit_test(rank_variables_agree_and_the_port_is_free),
        cmocka_unit_test(the_default_hook_runs_once_with_one_thread_after_the_variables),
        cmocka_unit_test(a_hook_that_fails_or_is_missing_fails_the_spawn),
        cmocka_unit_test(a_spawn_whose_hook_hangs_can_be_stopped),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
