/* The GPT-2 example's tokeniser, and its choice of procs. */
#include "client/examples/gpt2/folder.h"
#include "client/examples/gpt2/split.h"
#include "client/examples/gpt2/tokenise.h"
#include "tests/expect.h"
#include "tiny.h"

#include <unistd.h>

static int read_vocabulary(void **state) {
    static vocabulary v;
    static const char *const names[] = {"config.json", "vocab.json", "merges.txt",
                                        "model.safetensors"};
    char folder[] = "/tmp/milkweed-gpt2-XXXXXX";
    REQUIRE(mkdtemp(folder));
    SUCCEEDS(tiny_write(folder, "", &err));
    SUCCEEDS(vocabulary_read(&v, folder, TINY_VOCABULARY, &err));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char path[PATH_MAX];
        SUCCEEDS(folder_path(folder, names[i], path, &err));
        unlink(path);
    }
    *state = &v;
    return rmdir(folder);
}

static int clear_vocabulary(void **state) {
    vocabulary_clear(*state);
    return 0;
}

static void expect_tokens(const vocabulary *v, const char *text, size_t size, const int64_t *wanted,
                          size_t count) {
    tokens t;
    SUCCEEDS(tokenise(v, "the text", text, size, &t, &err));
    assert_int_equal(t.count, count);
    assert_memory_equal(t.items, wanted, count * sizeof *wanted);
    for (int64_t i = 0; i < t.count; text += v->spellings[t.items[i++]].size)
        assert_memory_equal(text, v->spellings[t.items[i]].bytes, v->spellings[t.items[i]].size);
    free(t.items);
}

#define GIVES(text, ...)                                                                           \
    expect_tokens(*state, text, sizeof(text) - 1, (int64_t[]){__VA_ARGS__},                        \
                  sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static void the_best_pair_merges_first_and_from_the_left(void **state) {
    GIVES("the the", 't', TINY_HE, TINY_THE);
    GIVES("aaa", TINY_AA, 'a');
    GIVES("aaaaaaa", TINY_AAAA, TINY_AA, 'a');
    GIVES("é\0\n\xc2\xad", TINY_E_ACUTE, 0, '\n', 0xc2, 0xad);
}

static void nothing_merges_across_words(void **state) {
    GIVES("a   t", 'a', TINY_TWO_SPACES, TINY_T);
    GIVES("a  1", 'a', ' ', ' ', '1');
    GIVES("a  ", 'a', TINY_TWO_SPACES);
    GIVES("  \xe3\x80\x80", TINY_TWO_SPACES, 0xe3, 0x80, 0x80);
    GIVES("  \xe1\xa0\x8e", ' ', ' ', 0xe1, 0xa0, 0x8e);
}

static void the_end_of_a_text_is_one_token(void **state) {
    GIVES("<|endoftext|>a  <|endoftext|><|", TINY_END_OF_TEXT, 'a', TINY_TWO_SPACES,
          TINY_END_OF_TEXT, '<', '|');
}

static void a_word_may_be_long(void **state) {
    static char text[1 << 20];
    for (const char *letter = "a "; *letter; letter++) {
        tokens t;
        memset(text, *letter, sizeof text);
        SUCCEEDS(tokenise(*state, "the text", text, sizeof text, &t, &err));
        assert_int_equal(t.count, sizeof text / (*letter == 'a' ? 4 : 2));
        free(t.items);
    }
}

static void other_bytes_than_utf8_are_refused(void **state) {
    static const char text[] = "a<|endoftext|>b \xff";
    tokens t;
    FAILS(MW_INVALID_ARGUMENT, "the text is not UTF-8 at byte 16",
          tokenise(*state, "the text", text, strlen(text), &t, &err));
    free(t.items);
}

static mw_status choose(split s, int first, int second, procs_choice *choice, mw_error *err) {
    mw_value *hosts;
    MW_TRY(mw_value_create(&hosts, err, "[{free_gpus: i}, {free_gpus: i}]", first, second));
    mw_status status = split_choose_procs(s, hosts, choice, err);
    mw_value_destroy(hosts);
    return status;
}

static void the_procs_suit_the_split_and_the_cluster(void **state) {
    static const struct {
        split split;
        int gpus[2];
        const char *shape;
    } cases[] = {
        {{1, 1, 3}, {0, 0}, "host=1,gpu=3"}, {{2, 1, 2}, {0, 0}, "host=2,gpu=2"},
        {{3, 1, 1}, {0, 0}, "host=1,gpu=3"}, {{3, 2, 1}, {0, 0}, "host=2,gpu=3"},
        {{2, 1, 2}, {1, 4}, "host=1,gpu=4"}, {{1, 1, 4}, {3, 2}, "host=2,gpu=2"},
    };
    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        procs_choice choice = {0};
        SUCCEEDS(choose(cases[i].split, cases[i].gpus[0], cases[i].gpus[1], &choice, &err));
        assert_string_equal(choice.shape, cases[i].shape);
        assert_int_equal(choice.device, cases[i].gpus[0] ? MW_CUDA : MW_CPU);
    }
    split four = {2, 2, 1};
    FAILS(MW_NO_CAPACITY, "needs 4 free GPUs", choose(four, 3, 1, &(procs_choice){0}, &err));
    SUCCEEDS(choose(four, 3, 1, &(procs_choice){true, MW_CPU, ""}, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_pair_merges_first_and_from_the_left),
        cmocka_unit_test(nothing_merges_across_words),
        cmocka_unit_test(the_end_of_a_text_is_one_token),
        cmocka_unit_test(a_word_may_be_long),
        cmocka_unit_test(other_bytes_than_utf8_are_refused),
        cmocka_unit_test(the_procs_suit_the_split_and_the_cluster),
    };
    return cmocka_run_group_tests(tests, read_vocabulary, clear_vocabulary) != 0;
}
