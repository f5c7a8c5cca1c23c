/* Selections, against plain lists of ranks. */
#include "api/selection.h"
#include "tests/random.h"

#include <stdio.h>

enum {
    ROUNDS = 3000,
    RANKS_MAX = 7 * 7 * 7 * 7
};

typedef struct list {
    const mw_shape *shape;
    unsigned times[RANKS_MAX];
} list;

static mw_shape shape_of(const char *text) {
    mw_shape shape;
    SUCCEEDS(mw_shape_parse(&shape, text, &err));
    return shape;
}

static mw_shape random_shape(void) {
    mw_shape shape = {0};
    for (char label[] = "a", end = (char)('a' + random_below(5)); *label < end; ++*label)
        SUCCEEDS(mw_shape_append(&shape, label, 1 + random_below(7), &err));
    return shape;
}

/* Writes a slice, and adds its members to the list by their coordinates. */
static void random_slice(list *plain, char *text) {
    const mw_shape *shape = plain->shape;
    bool wanted[MW_DIMS_MAX][8] = {0};
    *text = '\0';
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++) {
        int size = (int)mw_shape_size(shape, dim);
        int start = (int)random_below((uint32_t)size);
        int step = (1 + (int)random_below(3)) * (random_below(3) ? 1 : -1);
        bool index = random_below(3) == 0;
        text += sprintf(text, "%s%s=%d", dim ? "," : "", mw_shape_label(shape, dim), start);
        if (!index)
            text += sprintf(text, "::%d", step);
        for (int at = start; at >= 0 && at < size; at += index ? size : step)
            wanted[dim][at] = true;
    }
    for (uint32_t rank = 0; rank < mw_shape_count(shape); rank++) {
        bool member = true;
        for (size_t dim = 0; dim < mw_shape_dims(shape); dim++)
            member &= wanted[dim][mw_shape_coordinate(shape, rank, dim)];
        plain->times[rank] |= member;
    }
}

static mw_selection *random_selection(const mw_shape *shape, list *plain) {
    mw_selection *selection;
    *plain = (list){.shape = shape};
    if (mw_shape_dims(shape) && random_below(2)) {
        char text[512] = "none";
        for (uint32_t left = random_below(5); left > 0; left--)
            random_slice(plain, stpcpy(text + strlen(text), " | "));
        SUCCEEDS(mw_selection_parse(shape, text, &selection, &err));
        return selection;
    }
    uint32_t ranks[RANKS_MAX];
    uint32_t count = random_below(mw_shape_count(shape) + 1);
    for (uint32_t i = 0; i < count; i++)
        plain->times[ranks[i] = random_below(mw_shape_count(shape))] = 1;
    SUCCEEDS(mw_selection_create(shape, ranks, count, &selection, &err));
    return selection;
}

/* Destroys the selection. */
static void expect_members(mw_selection *selection, const list *plain) {
    uint32_t count = 0;
    uint32_t next = 0;
    for (uint32_t rank = 0; rank < mw_shape_count(plain->shape); rank++) {
        assert_int_equal(mw_selection_has(selection, rank), plain->times[rank]);
        if (!plain->times[rank])
            continue;
        assert_true(mw_selection_next(selection, &next));
        assert_int_equal(next++, rank);
        count++;
    }
    assert_false(mw_selection_next(selection, &next));
    assert_false(mw_selection_has(selection, mw_shape_count(plain->shape)));
    assert_int_equal(mw_selection_count(selection), count);
    mw_selection_destroy(selection);
}

static void unions_and_intersections_are_those_of_lists(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        mw_shape shape = random_shape();
        list a, b, either = {.shape = &shape}, both = {.shape = &shape};
        mw_selection *left = random_selection(&shape, &a);
        mw_selection *right = random_selection(&shape, &b);
        mw_selection *result;
        for (uint32_t rank = 0; rank < mw_shape_count(&shape); rank++) {
            either.times[rank] = a.times[rank] | b.times[rank];
            both.times[rank] = a.times[rank] & b.times[rank];
        }
        SUCCEEDS(mw_selection_union(left, right, &result, &err));
        expect_members(result, &either);
        SUCCEEDS(mw_selection_intersect(left, right, &result, &err));
        expect_members(result, &both);
        expect_members(left, &a);
        expect_members(right, &b);
    }
}

static mw_status count_members(const char *on, void *context, mw_error *err) {
    list *seen = context;
    mw_shape slice;
    MW_TRY(mw_shape_slice(seen->shape, on, &slice, err));
    for (uint32_t index = 0; index < mw_shape_count(&slice); index++)
        seen->times[mw_region_rank(&slice.region, index)]++;
    return MW_OK;
}

static void the_slices_have_each_member_once_and_their_text_parses_back(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        mw_shape shape = random_shape();
        list plain, seen = {.shape = &shape};
        mw_selection *selection = random_selection(&shape, &plain);
        char *text;
        SUCCEEDS(mw_selection_each_slice(selection, count_members, &seen, &err));
        assert_memory_equal(seen.times, plain.times, sizeof seen.times);
        SUCCEEDS(mw_selection_format(selection, &text, &err));
        mw_selection_destroy(selection);
        SUCCEEDS(mw_selection_parse(&shape, text, &selection, &err));
        expect_members(selection, &plain);
        free(text);
    }
}

static void a_slice_prints_with_its_order_and_any_other_view_as_its_members(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        mw_shape shape = random_shape(), view, again;
        list plain = {.shape = &shape};
        char on[128], sizes[2][MW_SHAPE_TEXT_MAX], *text;
        random_slice(&plain, on);
        SUCCEEDS(mw_shape_slice(&shape, on, &view, &err));
        SUCCEEDS(mw_view_format(&shape, &view, &text, &err));
        SUCCEEDS(mw_shape_slice(&shape, text, &again, &err));
        assert_string_equal(mw_shape_format(&view, sizes[0]), mw_shape_format(&again, sizes[1]));
        for (uint32_t i = 0; i < mw_shape_count(&view); i++)
            assert_int_equal(mw_region_rank(&view.region, i), mw_region_rank(&again.region, i));
        free(text);
        if (mw_shape_flatten(&view, "a", &view, NULL) != MW_OK)
            SUCCEEDS(mw_shape_rename(&view, view.labels[0], "z", &view, &err));
        mw_selection *selection;
        SUCCEEDS(mw_view_format(&shape, &view, &text, &err));
        SUCCEEDS(mw_selection_parse(&shape, text, &selection, &err));
        expect_members(selection, &plain);
        free(text);
    }
}

static void the_text_is_short(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"host=1,gpu=1|gpu=0|host=0", "host=0|host=1,gpu=0:2|host=2,gpu=0"},
        {"gpu=0|gpu=2|gpu=4", "gpu=0:5:2"},
        {"gpu=5|gpu=0", "gpu=0|gpu=5"},
        {"host=::-1", "all"},
        {" none ", "none"},
    };
    mw_shape shape = shape_of("host=3,one=1,gpu=6");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        mw_selection *selection;
        char *text;
        SUCCEEDS(mw_selection_parse(&shape, cases[i][0], &selection, &err));
        SUCCEEDS(mw_selection_format(selection, &text, &err));
        assert_string_equal(text, cases[i][1]);
        free(text);
        mw_selection_destroy(selection);
    }
}

static void mistakes_are_named(void **state) {
    (void)state;
    mw_shape shape = shape_of("host=2,gpu=2"), other = shape_of("gpu=4");
    mw_selection *left, *right, *result;
    FAILS(MW_INVALID_ARGUMENT, "each side", mw_selection_parse(&shape, "host=0|", &left, &err));
    FAILS(MW_INVALID_ARGUMENT, "\"cpu\"", mw_selection_parse(&shape, "host=0|cpu=1", &left, &err));
    FAILS(MW_INVALID_ARGUMENT, "rank 4",
          mw_selection_create(&shape, (uint32_t[]){4}, 1, &left, &err));
    SUCCEEDS(mw_selection_parse(&shape, NULL, &left, &err));
    SUCCEEDS(mw_selection_parse(&other, "all", &right, &err));
    FAILS(MW_INVALID_ARGUMENT, "different shapes", mw_selection_union(left, right, &result, &err));
    mw_selection_destroy(left);
    mw_selection_destroy(right);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unions_and_intersections_are_those_of_lists),
        cmocka_unit_test(the_slices_have_each_member_once_and_their_text_parses_back),
        cmocka_unit_test(a_slice_prints_with_its_order_and_any_other_view_as_its_members),
        cmocka_unit_test(the_text_is_short),
        cmocka_unit_test(mistakes_are_named),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
