/* Folding keeps every rank's lines, in their order. */
#include "server/service/fold.h"
#include "tests/random.h"

#include <stdio.h>

static void add(mw_fold *fold, uint32_t rank, uint64_t lost, const char *lines) {
    assert_true(mw_fold_add(fold, rank, lost, (mw_bytes){(const uint8_t *)lines, strlen(lines)}));
}

static void expect_folded(mw_fold *fold, const char *expected) {
    char found[512] = "";
    char *end = found;
    for (mw_log_entry *entry = mw_fold_take(fold), *next; entry; entry = next) {
        for (size_t i = 0; i < entry->line.n_ranks; i++)
            end += sprintf(end, "%u", entry->line.ranks[i]);
        end += entry->line.lost ? sprintf(end, "-%d ", (int)entry->line.lost)
                                : sprintf(end, ":%s ", entry->line.text);
        next = entry->next;
        mw_log_entry_destroy(entry);
    }
    assert_string_equal(found, expected);
}

static void shared_lines_fold_around_each_ranks_own(void **state) {
    (void)state;
    mw_fold fold = {.ranks = 3};
    add(&fold, 2, 0, "two\nready\ngo\n");
    add(&fold, 0, 0, "zero\nready\nextra\ngo\nlast\n");
    add(&fold, 1, 0, "ready\n");
    add(&fold, 1, 0, "go\ngo\n");
    expect_folded(&fold, "2:two 0:zero 012:ready 0:extra 012:go 0:last 1:go ");
    add(&fold, 0, 0, "a\nb\n");
    add(&fold, 1, 0, "b\na\n");
    expect_folded(&fold, "0:a 01:b 1:a ");
    expect_folded(&fold, "");
}

static void counts_of_lost_lines_are_not_folded(void **state) {
    (void)state;
    mw_fold fold = {.ranks = 3};
    add(&fold, 0, 7, "x\n");
    add(&fold, 1, 7, "x\n");
    add(&fold, 2, 0, "\n");
    expect_folded(&fold, "0-7 1-7 01:x 2: ");
}

static void text_is_made_safe_for_terminals(void **state) {
    (void)state;
    mw_fold fold = {.ranks = 1};
    add(&fold, 0, 0, "\x1b[2J\x1b[mok\x1b[\n\xc2\x9b\xe2\x80\xae\x7f\n\xe2\x82\xac\xe2\x82");
    expect_folded(&fold,
                  "0:\\x1b[2Jok\\x1b[ 0:\\xc2\\x9b\\xe2\\x80\\xae\\x7f 0:\xe2\x82\xac\\xe2\\x82 ");
}

static void unfolding_gives_each_rank_its_lines_back(void **state) {
    (void)state;
    for (int round = 0; round < 2000; round++) {
        mw_fold fold = {.ranks = 9};
        char printed[9][512] = {0};
        char unfolded[9][512] = {0};
        for (int packet = 0; packet < 40; packet++) {
            uint32_t rank = random_below(9);
            char *lines = strchr(printed[rank], '\0');
            for (uint32_t left = random_below(5); left > 0; left--)
                sprintf(strchr(lines, '\0'), "%u\n", random_below(4));
            add(&fold, rank, 0, lines);
        }
        for (mw_log_entry *entry = mw_fold_take(&fold), *next; entry; entry = next) {
            for (size_t i = 0; i < entry->line.n_ranks; i++) {
                assert_true(i == 0 || entry->line.ranks[i - 1] < entry->line.ranks[i]);
                sprintf(strchr(unfolded[entry->line.ranks[i]], '\0'), "%s\n", entry->line.text);
            }
            next = entry->next;
            mw_log_entry_destroy(entry);
        }
        assert_memory_equal(printed, unfolded, sizeof printed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_lines_fold_around_each_ranks_own),
        cmocka_unit_test(counts_of_lost_lines_are_not_folded),
        cmocka_unit_test(text_is_made_safe_for_terminals),
        cmocka_unit_test(unfolding_gives_each_rank_its_lines_back),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
