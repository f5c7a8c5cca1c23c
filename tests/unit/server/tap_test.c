/* A proc's bytes become lines, within its allowance. */
#include "api/clock.h"
#include "server/proc/tap.h"
#include "tests/random.h"

#include <stdio.h>

static void add(mw_tap *tap, const char *text, int64_t now) {
    mw_tap_add(tap, (mw_bytes){(const uint8_t *)text, strlen(text)}, now);
}

static void expect_lines(mw_tap *tap, const char *expected) {
    mw_bytes lines = mw_tap_peek(tap, SIZE_MAX, 0, 0);
    assert_int_equal(lines.size, strlen(expected));
    assert_memory_equal(lines.data, expected, lines.size);
    mw_tap_take(tap, lines);
}

static void lines_end_once_however_they_are_ended(void **state) {
    (void)state;
    mw_tap tap = {.allowance = mw_allowance_of_proc(1, 0)};
    add(&tap, "a\r\n\n\r10%\r20%\rb", 0);
    expect_lines(&tap, "a\n\n10%\n20%\n");
    add(&tap, "c", 0);
    mw_tap_break(&tap);
    mw_tap_break(&tap);
    add(&tap, "\nd\n", 0);
    expect_lines(&tap, "bc\nd\n");
    assert_null(tap.text.data);
}

static void a_long_line_is_broken_between_characters(void **state) {
    (void)state;
    mw_tap tap = {.allowance = mw_allowance_of_proc(1, 0)};
    char text[MW_LINE_MAX + 16];
    memset(text, 'x', MW_LINE_MAX);
    stpcpy(text + MW_LINE_MAX - 1, "\xe2\x82\xacyz\n");
    add(&tap, text, 0);
    stpcpy(text + MW_LINE_MAX - 1, "\xe2\x82\xac\nyz\n");
    expect_lines(&tap, text);
}

typedef struct drain {
    uint64_t next, lost;
    mw_allowance guard;
} drain;

static void take_all(mw_tap *tap, drain *self, int64_t floor, int64_t now) {
    for (mw_bytes lines; (lines = mw_tap_peek(tap, 32768, floor, now)).size;) {
        self->lost += tap->lost;
        self->next += tap->lost;
        for (char *at = (char *)lines.data; at < (char *)lines.data + lines.size; at++)
            assert_int_equal(strtoull(at, &at, 10), self->next++);
        assert_true(mw_allowance_refill(&self->guard, now) > 0);
        self->guard.credit -= MW_LINE_COST + mw_lines_cost(lines);
        mw_tap_take(tap, lines);
    }
}

static void every_line_is_sent_or_counted_and_the_agent_takes_all_that_is_sent(void **state) {
    (void)state;
    mw_tap tap = {.allowance = mw_allowance_of_proc(1, 0)};
    drain seen = {.guard = mw_allowance_of_launcher(1, MW_SECOND / 2)};
    unsigned printed = 0;
    int64_t now = MW_SECOND / 2;
    for (; now < 10 * MW_SECOND; now += MW_SECOND / 100) {
        for (uint32_t left = random_below(2000); left > 0; left--) {
            char line[16];
            snprintf(line, sizeof line, "%u\n", printed++);
            add(&tap, line, now);
        }
        assert_in_range(tap.cost, 0, 2 * (tap.allowance.most + MW_TAIL_COST));
        take_all(&tap, &seen, random_below(10) ? 0 : -MW_FLUSH_DEBT, now);
        assert_true(printed > 10000 || !seen.lost);
    }
    take_all(&tap, &seen, INT64_MIN, now);
    assert_int_equal(seen.next, printed);
    assert_in_range(printed - seen.lost, 25000, 40000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_end_once_however_they_are_ended),
        cmocka_unit_test(a_long_line_is_broken_between_characters),
        cmocka_unit_test(every_line_is_sent_or_counted_and_the_agent_takes_all_that_is_sent),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
