/* What the caller of a proc that crashes is told. */
#include "tests/e2e/cluster.h"

#define WRECKERS MW_BUILD_DIR "/tests/wreckers.so"
#define BARE_WRECKERS MW_BUILD_DIR "/tests/bare_wreckers.so"

/* The message must have each of the words, in their order. */
static void expect_crash(mw_future *future, const char *const *words) {
    mw_error err;
    assert_int_equal(mw_await(future, &err), MW_CRASHED);
    for (const char *rest = err.message; *words; words++)
        if (!(rest = strstr(rest, *words)))
            FAIL_TEST("\"%s\" is missing from: %s", *words, err.message);
}

static void wreck(void **state, const char *module, const char *way, const char *const *words) {
    mw_spawn_options options = {.size = sizeof options, .module = module};
    mw_mesh *wreckers;
    SUCCEEDS(mw_await_mesh(mw_spawn(((cluster *)*state)->client, "host=2", "wrecker", &options),
                           &wreckers, &err));
    for (int host = 0; host < 2; host++) {
        mw_mesh *one = slice_of(wreckers, host ? "host=1" : "host=0");
        expect_crash(mw_call(one, "wreck", "s", way), words);
        expect_crash(mw_call(one, "wreck", "s", "later"), words);
        mw_mesh_destroy(one);
    }
    dismiss(wreckers);
}

#define WORDS(...) ((const char *[]){__VA_ARGS__, NULL})

static void a_segfault_names_functions_files_and_lines(void **state) {
    wreck(state, WRECKERS, "write_to_nothing",
          WORDS("(SIGSEGV)\n  at poke (wreckers.c:15)\n  at write_to_nothing (wreckers.c:19)\n",
                "at wreck", "mw_actor_handle"));
}

static void each_fatal_signal_has_a_backtrace(void **state) {
    wreck(state, WRECKERS, "write_past_a_file", WORDS("SIGBUS", "at write_past_a_file"));
    wreck(state, WRECKERS, "give_up", WORDS("SIGABRT", "abort", "at give_up"));
#ifdef __x86_64__
    wreck(state, WRECKERS, "divide", WORDS("SIGFPE", "at divide"));
    wreck(state, WRECKERS, "trap", WORDS("SIGILL", "at trap"));
    wreck(state, WRECKERS, "call_nothing", WORDS("SIGSEGV", "at call_nothing", "at wreck"));
#endif
}

static void a_stack_overflow_counts_its_repeats(void **state) {
    wreck(state, WRECKERS, "descend", WORDS("SIGSEGV", "at descend", "at least", "times"));
}

static void a_module_without_debug_information_has_names_and_offsets(void **state) {
    wreck(state, BARE_WRECKERS, "write_to_nothing", WORDS("at write_to_nothing (module+0x"));
}

static void a_crash_in_init_fails_the_spawn_with_its_backtrace(void **state) {
    mw_value *way;
    SUCCEEDS(mw_value_create(&way, &err, "s", "give_up"));
    mw_spawn_options options = {.size = sizeof options, .module = WRECKERS, .init = way};
    expect_crash(mw_spawn(((cluster *)*state)->client, "host=2", "wrecker", &options),
                 WORDS("SIGABRT", "at give_up"));
    mw_value_destroy(way);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_segfault_names_functions_files_and_lines),
        cmocka_unit_test(each_fatal_signal_has_a_backtrace),
        cmocka_unit_test(a_stack_overflow_counts_its_repeats),
        cmocka_unit_test(a_module_without_debug_information_has_names_and_offsets),
        cmocka_unit_test(a_crash_in_init_fails_the_spawn_with_its_backtrace),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
