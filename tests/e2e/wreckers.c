/* The class "wrecker", which has an endpoint for each way to crash. */
#include <milkweed/actor.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define WRECK __attribute__((noinline, no_sanitize("address", "undefined"))) static void

static volatile int zero, sink;
static void (*volatile nowhere)(void);

static inline __attribute__((always_inline)) void poke(volatile int *address) {
    *address = 1;
}

WRECK write_to_nothing(void) {
    poke(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

WRECK write_past_a_file(void) {
    poke(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0));
}

WRECK divide(void) {
    sink = getpid() / zero;
}

WRECK trap(void) {
    __builtin_trap();
}

WRECK give_up(void) {
    abort();
}

WRECK call_nothing(void) {
    nowhere();
    sink++;
}

WRECK descend(void) { /* NOLINT(misc-no-recursion) */
    if (!zero)
        descend();
    sink++;
}

static mw_status wreck(void *state, mw_message *message, mw_error *err) {
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"write_to_nothing", write_to_nothing},
                {"write_past_a_file", write_past_a_file},
                {"divide", divide},
                {"trap", trap},
                {"give_up", give_up},
                {"call_nothing", call_nothing},
                {"descend", descend}};
    const char *name;
    (void)state;
    MW_TRY(mw_message_read(message, err, "s", &name));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(ways[i].name, name) == 0)
            ways[i].run();
    return MW_FAIL(err, MW_HANDLER_ERROR, "the proc survived");
}

static mw_status init(void *state, mw_message *message, mw_error *err) {
    return mw_value_kind(mw_message_get_argument(message)) == MW_NULL ? MW_OK
                                                                      : wreck(state, message, err);
}

static const mw_endpoint endpoints[] = {MW_ENDPOINT(wreck, "s", ""), {0}};
static const mw_class wrecker = {.name = "wrecker", .init = init, .endpoints = endpoints};
MW_MODULE(&wrecker);
