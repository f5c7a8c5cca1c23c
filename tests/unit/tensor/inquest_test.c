/* Who is blamed for a time-out, and how the ranks' collectives are listed. */
#include "api/clock.h"
#include "api/shape.h"
#include "gpu/collective/inquest.h"
#include "tests/expect.h"

static mw_shape shape;
static mw_testimony testimonies[1024];
static mw_finding finding;

static void start(const char *text) {
    SUCCEEDS(mw_shape_parse(&shape, text, &err));
    for (uint32_t rank = 0; rank < mw_shape_count(&shape); rank++)
        testimonies[rank] = (mw_testimony){.answered = true, .has_book = true};
}

static uint64_t key_of(uint32_t rank, uint32_t dims) {
    return (uint64_t)dims << 32 | mw_party_over(&shape, rank, dims).ranks.offset;
}

static mw_logbook_entry *join(uint32_t rank, uint32_t dims, uint64_t number, uint32_t line) {
    mw_collective collective = {mw_party_over(&shape, rank, dims), .file = "job.c", .line = line};
    return mw_logbook_add(&testimonies[rank].book, key_of(rank, dims), number, &collective);
}

static void hold(uint32_t dims, uint32_t awaited) {
    mw_member member = {.shape = &shape, .patience = 30 * MW_SECOND};
    mw_inquest_hold(&member, key_of(0, dims), awaited, testimonies, &finding);
}

static void blame_passes_through_ranks_that_wait_themselves(void **state) {
    (void)state;
    start("host=2,gpu=2");
    join(0, 2, 1, 11);
    join(1, 1, 1, 10);
    hold(2, 1);
    assert_string_equal(
        finding.error.message,
        "waited 30 s for rank 3 (host=1,gpu=1), which is stuck or was not sent the collective\n"
        "  rank 3: no collective yet\n"
        "  rank 0: in #1 all_reduce (job.c:11)\n"
        "  rank 1: in #1 all_reduce (job.c:10)\n"
        "  rank 2: no collective yet");
    assert_int_equal(finding.count, 1);
}

static void ranks_that_wait_for_each_other_are_not_stuck(void **state) {
    (void)state;
    start("host=2,gpu=2");
    join(0, 2, 1, 10);
    join(1, 1, 1, 11);
    join(3, 2, 1, 10);
    join(2, 1, 1, 11);
    hold(2, 1);
    assert_int_equal(finding.count, 0);
    FAILS(MW_COLLECTIVE_FAILED,
          "in the same order?\n  ranks 0,3: in #1 all_reduce (job.c:10)\n  ranks 1-2: in",
          (err = finding.error).code);
}

static void silence_is_blamed_unless_the_rank_has_failed(void **state) {
    (void)state;
    start("gpu=4");
    join(0, 1, 1, 10);
    testimonies[1] = (mw_testimony){.failed = true};
    testimonies[2] = testimonies[3] = (mw_testimony){0};
    hold(1, 1);
    assert_string_equal(finding.error.message,
                        "waited 30 s for rank 2 (gpu=2), which does not answer, and for 1 more\n"
                        "  ranks 2-3: no answer\n"
                        "  rank 0: in #1 all_reduce (job.c:10)\n"
                        "  rank 1: failed");
}

static void a_wait_outlasts_the_entries_of_other_streams(void **state) {
    (void)state;
    start("host=2,gpu=2");
    join(0, 1, 1, 10);
    for (uint64_t number = 1; number <= 100; number++)
        join(0, 2, number, 20)->waiting = false;
    hold(1, 2);
    assert_int_equal(finding.stuck[0], 2);
    FAILS(MW_COLLECTIVE_FAILED, "rank 0: after #100 all_reduce (job.c:20), after #99",
          (err = finding.error).code);
}

static void a_large_mesh_fits_with_the_stuck_rank_first(void **state) {
    (void)state;
    start("gpu=1024");
    for (uint32_t rank = 0; rank < 1023; rank++)
        join(rank, 1, 1, rank % 64);
    hold(1, 1023);
    FAILS(MW_COLLECTIVE_FAILED,
          "\n  rank 1023: no collective yet\n  ranks 0,64,128,192,256,320,...: in #1",
          (err = finding.error).code);
    const char *rest = strstr(finding.error.message, "\n  and ");
    REQUIRE(rest && strlen(finding.error.message) < 800);
    long listed = 0;
    for (const char *line = finding.error.message; (line = strstr(line + 1, "\n  ranks "));)
        listed += 16;
    assert_int_equal(1 + listed + strtol(rest + strlen("\n  and "), NULL, 10), 1024);
}

static void a_torn_book_is_safe_to_read(void **state) {
    (void)state;
    start("gpu=2");
    join(0, 1, 1, 10);
    memset(&testimonies[1].book, 0xab, sizeof(mw_logbook));
    mw_logbook_mend(&testimonies[1].book, 2);
    hold(1, 1);
    FAILS(MW_COLLECTIVE_FAILED, "rank 1: no collective yet", (err = finding.error).code);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blame_passes_through_ranks_that_wait_themselves),
        cmocka_unit_test(ranks_that_wait_for_each_other_are_not_stuck),
        cmocka_unit_test(silence_is_blamed_unless_the_rank_has_failed),
        cmocka_unit_test(a_wait_outlasts_the_entries_of_other_streams),
        cmocka_unit_test(a_large_mesh_fits_with_the_stuck_rank_first),
        cmocka_unit_test(a_torn_book_is_safe_to_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
