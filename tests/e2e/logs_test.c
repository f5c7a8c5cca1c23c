/* What procs print, as their client and other readers get it. */
#include "tests/e2e/subject.h"
#include "tests/e2e/workers.h"

#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>

/* It keeps lines as they would be printed, but for a flood's numbers, which it checks and counts.
 */
typedef struct listener {
    char text[8192];
    sem_t heard;
    uint64_t numbers, lost;
    bool out_of_order;
    FILE *file;
} listener;

static void hear(const mw_log_line *line, void *context) {
    listener *self = context;
    self->lost += line->lost;
    if (strlen(line->text) == 100)
        self->out_of_order |= strtoull(line->text, NULL, 10) != self->lost + self->numbers++;
    else if (!line->lost)
        mw_log_print(line, self->file);
    sem_post(&self->heard);
}

static listener *begin(listener *self) {
    *self = (listener){0};
    sem_init(&self->heard, 0, 0);
    self->file = fmemopen(self->text, sizeof self->text, "w");
    REQUIRE(self->file);
    return self;
}

static void expect_text(listener *self, const char *text) {
    fclose(self->file);
    assert_string_equal(self->text, text);
}

static mw_client *connect_to(listener *self, bool quiet) {
    mw_client *client;
    mw_connect_options options = {
        .size = sizeof options, .on_log = hear, .log_context = begin(self), .quiet = quiet};
    SUCCEEDS(mw_connect(&options, &client, &err));
    return client;
}

static mw_future *read_logs(mw_client *client, const char *name, bool follow, listener *self) {
    mw_logs_options options = {sizeof options, follow, hear, begin(self)};
    return mw_logs(client, name, &options);
}

static void say(const mw_mesh *workers, const char *text) {
    SUCCEEDS(mw_await(mw_call(workers, "say", "b", text, strlen(text)), &err));
}

/* Folding depends on when lines come, which a busy machine may spoil once, but not every time. */
static void equal_lines_from_many_ranks_are_folded(void **state) {
    (void)state;
    bool folded = false;
    for (int attempt = 0; attempt < 20 && !folded; attempt++) {
        listener owner;
        mw_client *client = connect_to(&owner, false);
        mw_mesh *workers = spawn_workers(client, "host=2,gpu=3", (mw_spawn_options){.name = "w"});
        mw_mesh *some = slice_of(workers, "gpu=1:3");
        SUCCEEDS(mw_await(mw_call(some, "chat", ""), &err));
        mw_mesh_destroy(some);
        dismiss(workers);
        mw_client_destroy(client);
        fclose(owner.file);
        assert_non_null(strstr(owner.text, "[w host=0,gpu=1] I am 1\n"));
        assert_non_null(strstr(owner.text, "[w host=1,gpu=2] I am 5\n"));
        const char *last = strstr(owner.text, "[w gpu=1:3]");
        folded = last && strcmp(last, "[w gpu=1:3] so say we all\n") == 0;
    }
    assert_true(folded);
}

static void what_was_printed_before_the_close_arrives_and_does_no_harm(void **state) {
    (void)state;
    listener owner;
    mw_client *client = connect_to(&owner, false);
    mw_mesh *worker = spawn_workers(client, "", (mw_spawn_options){0});
    static const char bytes[] = "\x1b[1;31mred\x1b[0m\t\xc3\xa9\r\n\x1b]0;title\a\xff\0\n\nno end";
    SUCCEEDS(mw_await(mw_call(worker, "say", "b", bytes, sizeof bytes - 1), &err));
    mw_mesh_destroy(worker);
    mw_client_destroy(client);
    expect_text(&owner, "[proc] red\t\xc3\xa9\n[proc] \\x1b]0;title\\x07\\xff\\x00\n[proc] \n"
                        "[proc] no end\n");
}

static void last_words_arrive_after_a_crash_and_after_a_failed_spawn(void **state) {
    listener owner, later;
    mw_client *client = connect_to(&owner, false);
    mw_spawn_options doomed = {.name = "doomed", .setup = "refuse"};
    FAILS(MW_IO_ERROR, "no licence", mw_await(start_workers(client, "host=2", doomed), &err));
    mw_mesh *worker = spawn_workers(client, "", (mw_spawn_options){.name = "frail"});
    FAILS(MW_KILLED, "SIGKILL", mw_await(mw_call(worker, "die", "s", "farewell"), &err));
    mw_mesh_destroy(worker);
    mw_client_destroy(client);
    expect_text(&owner, "[doomed host=1] about to refuse\n[frail] farewell\n");
    SUCCEEDS(mw_await(read_logs(((cluster *)*state)->client, "doomed", true, &later), &err));
    expect_text(&later, "[doomed host=1] about to refuse\n");
}

static void a_flood_loses_counted_lines_and_keeps_its_last(void **state) {
    (void)state;
    listener owner;
    mw_client *client = connect_to(&owner, false);
    mw_mesh *workers = spawn_workers(client, "gpu=2", (mw_spawn_options){.name = "loud"});
    mw_mesh *loud = slice_of(workers, "gpu=0");
    mw_mesh *calm = slice_of(workers, "gpu=1");
    mw_future *flood = mw_call(loud, "flood", "i", 500000);
    sem_wait(&owner.heard);
    say(calm, "still here\n");
    SUCCEEDS(mw_await(flood, &err));
    SUCCEEDS(mw_client_flush_logs(client, 60, &err));
    FAILS(MW_KILLED, "SIGKILL", mw_await(mw_call(loud, "die", "s", "drowned"), &err));
    mw_mesh_destroy(loud);
    mw_mesh_destroy(calm);
    dismiss(workers);
    mw_client_destroy(client);
    assert_false(owner.out_of_order);
    assert_int_equal(owner.numbers + owner.lost, 500000);
    assert_in_range(owner.lost, 250000, 499000);
    expect_text(&owner, "[loud gpu=1] still here\n[loud gpu=0] drowned\n");
}

static void wait_at_gate(const mw_log_line *line, void *context) {
    listener *self = context;
    if (!self->numbers)
        sem_wait(&self->heard);
    self->numbers += !line->lost;
    self->lost += line->lost;
}

static void a_stuck_handler_and_a_stuck_reader_hold_up_no_call(void **state) {
    listener owner;
    mw_client *client;
    mw_connect_options how = {
        .size = sizeof how, .on_log = wait_at_gate, .log_context = begin(&owner)};
    SUCCEEDS(mw_connect(&how, &client, &err));
    mw_mesh *worker = spawn_workers(client, "", (mw_spawn_options){.name = "unread"});
    Pb__Target target = PB__TARGET__INIT;
    target.mesh_case = PB__TARGET__MESH_NAME;
    target.name = "unread";
    Pb__LogsRequest logs = {PROTOBUF_C_MESSAGE_INIT(&pb__logs_request__descriptor), &target, true};
    rpc *reader = rpc_open(*state, "alice", MESH("Logs"));
    rpc_send(reader, &logs.base);
    for (int round = 1; round <= 20; round++) {
        SUCCEEDS(mw_await(mw_call(worker, "flood", "i", 5000), &err));
        assert_int_equal(await_int(mw_call(worker, "version", "")), 100 + round);
    }
    const Pb__LogsResponse *first = rpc_receive(reader, &pb__logs_response__descriptor);
    REQUIRE(first && first->n_lines && strlen(first->lines[0]->text) == 100);
    rpc_abandon(reader);
    dismiss(worker);
    sem_post(&owner.heard);
    mw_client_destroy(client);
    assert_int_equal(owner.numbers + owner.lost, 100000);
    expect_text(&owner, "");
}

static void others_read_the_history_and_follow_until_the_end(void **state) {
    mw_client *other = ((cluster *)*state)->client;
    mw_client *bob = cluster_connect(*state, "bob");
    listener owner, history, follower, quitter;
    mw_client *client = connect_to(&owner, true);
    mw_mesh *worker = spawn_workers(client, "", (mw_spawn_options){.name = "told"});
    mw_spawn_options lodger = {.size = sizeof lodger, .name = "guest"};
    SUCCEEDS(mw_await(mw_spawn_actors(worker, "probe", &lodger), &err));
    say(worker, "one\n");
    SUCCEEDS(mw_await(read_logs(other, "guest", false, &history), &err));
    expect_text(&history, "[told] one\n");
    FAILS(MW_NOT_FOUND, "unknown mesh", mw_await(mw_logs(bob, "told", NULL), &err));
    mw_future *following = read_logs(other, "told", true, &follower);
    mw_future *quitting = read_logs(other, "told", true, &quitter);
    sem_wait(&follower.heard);
    sem_wait(&quitter.heard);
    assert_true(mw_future_cancel(quitting));
    FAILS(MW_CANCELLED, "cancelled", mw_await(quitting, &err));
    say(worker, "two, which has no end");
    sem_wait(&follower.heard);
    assert_false(mw_future_done(following));
    dismiss(worker);
    SUCCEEDS(mw_await(following, &err));
    FAILS(MW_NOT_FOUND, "unknown mesh", mw_await(mw_logs(bob, "told", NULL), &err));
    mw_client_destroy(bob);
    mw_client_destroy(client);
    expect_text(&follower, "[told] one\n[told] two, which has no end\n");
    expect_text(&quitter, "[told] one\n");
    expect_text(&owner, "");
}

static void what_an_actors_procs_print_joins_its_own_log(void **state) {
    listener owner;
    char folder[PATH_MAX], path[PATH_MAX];
    assert_int_equal(mkdir(cluster_path(*state, "code", folder), 0700), 0);
    FILE *note = fopen(cluster_path(*state, "code/note", path), "we");
    REQUIRE(note && fputs("from below", note) >= 0 && fclose(note) == 0);
    mw_client *client = connect_to(&owner, false);
    mw_mesh *parent = spawn_workers(client, "", (mw_spawn_options){.name = "parent"});
    SUCCEEDS(mw_await(mw_call(parent, "delegate", "[s, s]", WORKER(2), folder), &err));
    dismiss(parent);
    mw_client_destroy(client);
    expect_text(&owner, "[parent] [child] from below\n");
}

static void tally(const mw_log_line *line, void *context) {
    listener *self = context;
    self->numbers += !line->lost;
    self->lost += line->lost;
}

static void the_history_is_bounded_and_says_what_it_lacks(void **state) {
    (void)state;
    listener owner;
    mw_client *client = connect_to(&owner, true);
    mw_mesh *workers = spawn_workers(client, "host=2,gpu=4", (mw_spawn_options){.name = "long"});
    run_shell(workers, "seq -f \"$PPID %090g\" 4000 >&2");
    mw_logs_options options = {.size = sizeof options, .handler = tally, .context = &owner};
    SUCCEEDS(mw_await(mw_logs(client, "long", &options), &err));
    assert_int_equal(owner.numbers + owner.lost, 32000);
    assert_in_range(owner.numbers, 10000, 30000);
    dismiss(workers);
    mw_client_destroy(client);
    expect_text(&owner, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_lines_from_many_ranks_are_folded),
        cmocka_unit_test(what_was_printed_before_the_close_arrives_and_does_no_harm),
        cmocka_unit_test(last_words_arrive_after_a_crash_and_after_a_failed_spawn),
        cmocka_unit_test(a_flood_loses_counted_lines_and_keeps_its_last),
        cmocka_unit_test(a_stuck_handler_and_a_stuck_reader_hold_up_no_call),
        cmocka_unit_test(others_read_the_history_and_follow_until_the_end),
        cmocka_unit_test(what_an_actors_procs_print_joins_its_own_log),
        cmocka_unit_test(the_history_is_bounded_and_says_what_it_lacks),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
