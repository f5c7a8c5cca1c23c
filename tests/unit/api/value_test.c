/* Building, reading and folding values. */
#include "api/float16.h"
#include "api/limits.h"
#include "tests/expect.h"

#include <math.h>
#include <milkweed/value.h>

static void one_call_builds_and_one_reads(void **state) {
    (void)state;
    mw_value *value;
    int16_t halves[] = {1, 2, 3, 4, 5, 6};
    SUCCEEDS(mw_value_create(&value, &err, "{name: s, size: [i, I], more: {on: t, raw: b, x: T}}",
                             "photo", -640, INT64_MIN, true, "a\0b", (size_t)3,
                             &(mw_array){MW_FLOAT16, 2, {2, 3}, halves}));
    const char *name;
    double width, scale = 2;
    int64_t height;
    bool on;
    const void *raw;
    size_t size;
    mw_array array;
    SUCCEEDS(mw_value_read(value, &err,
                           "{size: [f, I], scale?: f, gone?: [s, b], name: s, more: {x: T, raw: b, "
                           "on: t}}",
                           &width, &height, &scale, &name, &raw, &size, &name, &array, &raw, &size,
                           &on));
    assert_true(width == -640 && height == INT64_MIN && scale == 2 && on && size == 3);
    assert_string_equal(name, "photo");
    assert_memory_equal(raw, "a\0b", 3);
    assert_true(array.dims == 2 && array.sizes[1] == 3 && array.data != halves);
    assert_memory_equal(array.data, halves, sizeof halves);
    assert_string_equal(mw_value_get_key(value, 1), "size");
    assert_int_equal(mw_value_count(mw_value_get(value, "size")), 2);
    assert_null(mw_value_get_item(value, 3));
    mw_value_destroy(value);
}

static void a_mismatch_says_where_it_is(void **state) {
    (void)state;
    mw_value *value;
    int number;
    const char *text;
    SUCCEEDS(mw_value_create(&value, &err, "{a: [I, S]}", INT64_MAX, "x\0y", (size_t)3));
    FAILS(MW_INVALID_ARGUMENT, "\"a\": item 1: expected an integer, found a string",
          mw_value_read(value, &err, "{a: [v, i]}", NULL, &number));
    FAILS(MW_INVALID_ARGUMENT, "does not fit", mw_value_read(value, &err, "{a: [i]}", &number));
    FAILS(MW_INVALID_ARGUMENT, "NUL", mw_value_read(value, &err, "{a: [v, s]}", NULL, &text));
    FAILS(MW_INVALID_ARGUMENT, "a list of 1, found one of 2",
          mw_value_read(value, &err, "{a: [v]}", NULL));
    FAILS(MW_INVALID_ARGUMENT, "\"b\" is missing", mw_value_read(value, &err, "{b: i}", &number));
    FAILS(MW_INVALID_ARGUMENT, "found null", mw_value_read(NULL, &err, "i", &number));
    assert_int_equal(mw_value_read(value, NULL, "{a: [n]}"), MW_INVALID_ARGUMENT);
    mw_value_destroy(value);
}

static void bad_formats_and_contents_are_refused(void **state) {
    (void)state;
    static const char *const formats[] = {"[n", "{a n}", "{: n}", "nn", "]", "[n}", "{a:}", "x"};
    mw_value *value;
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        FAILS(MW_INVALID_ARGUMENT, "makes no sense", mw_value_create(&value, &err, formats[i]));
        assert_null(value);
    }
    FAILS(MW_INVALID_ARGUMENT, "UTF-8", mw_value_create(&value, &err, "[s]", "\xed\xa0\x80"));
    FAILS(MW_INVALID_ARGUMENT, "NULL", mw_value_create(&value, &err, "s", NULL));
    FAILS(MW_TOO_LARGE, "several messages", mw_value_create(&value, &err, "b", "", MW_VALUE_MAX));
    FAILS(MW_WRONG_SHAPE, "too large",
          mw_value_create(&value, &err, "T", &(mw_array){MW_INT64, 2, {1LL << 31, 1LL << 31}, ""}));
    FAILS(MW_WRONG_DTYPE, "not a dtype", mw_value_create(&value, &err, "T", &(mw_array){0}));
}

static void sharing_cannot_pass_the_limits(void **state) {
    (void)state;
    for (size_t width = 1; width <= 2; width++) {
        mw_value *value = NULL;
        mw_value *outer;
        int depth = 0;
        for (;
             mw_value_create_list(&outer, (const mw_value *[]){value, value}, width, NULL) == MW_OK;
             depth++) {
            mw_value_destroy(value);
            value = outer;
        }
        assert_int_equal(depth, width == 1 ? MW_VALUE_DEPTH_MAX : 19);
        mw_value_destroy(value);
    }
}

/* Folds the two items of a list, which it destroys. */
static mw_status fold(mw_reducer reducer, mw_value *pair, mw_value **result, mw_error *err) {
    mw_status status = mw_value_reduce(reducer, mw_value_get_item(pair, 0),
                                       mw_value_get_item(pair, 1), result, err);
    mw_value_destroy(pair);
    return status;
}

static void reducers_fold_element_by_element(void **state) {
    (void)state;
    mw_value *pair, *result;
    int count, votes;
    double loss;
    bool flag;
    mw_array array;
    uint16_t a[] = {mw_float16_narrow(1.5F), mw_float16_narrow(NAN)};
    uint16_t b[] = {mw_float16_narrow(-4), mw_float16_narrow(1)};
    SUCCEEDS(mw_value_create(&pair, &err, "[{n: i, loss: i, v: t}, {v: t, loss: f, n: i}]", 2, 1,
                             true, true, 0.5, 3));
    SUCCEEDS(fold(MW_REDUCE_SUM, pair, &result, &err));
    SUCCEEDS(mw_value_read(result, &err, "{n: i, loss: f, v: i}", &count, &loss, &votes));
    assert_true(count == 5 && loss == 1.5 && votes == 2);
    mw_value_destroy(result);
    SUCCEEDS(mw_value_create(&pair, &err, "[[t, i], [t, i]]", true, 6, false, 3));
    SUCCEEDS(fold(MW_REDUCE_AND, pair, &result, &err));
    SUCCEEDS(mw_value_read(result, &err, "[t, i]", &flag, &count));
    assert_true(!flag && count == 2);
    mw_value_destroy(result);
    SUCCEEDS(mw_value_create(&pair, &err, "[T, T]", &(mw_array){MW_FLOAT16, 1, {2}, a},
                             &(mw_array){MW_FLOAT16, 1, {2}, b}));
    SUCCEEDS(fold(MW_REDUCE_MIN, pair, &result, &err));
    SUCCEEDS(mw_value_read(result, &err, "T", &array));
    assert_true(mw_float16_widen(((const uint16_t *)array.data)[0]) == -4);
    assert_true(isnan(mw_float16_widen(((const uint16_t *)array.data)[1])));
    mw_value_destroy(result);
}

static void what_cannot_be_folded_is_named(void **state) {
    (void)state;
    mw_value *pair, *result;
    SUCCEEDS(mw_value_create(&pair, &err, "[I, i]", INT64_MAX, 1));
    FAILS(MW_INVALID_ARGUMENT, "overflows", fold(MW_REDUCE_SUM, pair, &result, &err));
    SUCCEEDS(mw_value_create(&pair, &err, "[f, i]", 1.0, 1));
    FAILS(MW_INVALID_ARGUMENT, "a double with an integer", fold(MW_REDUCE_OR, pair, &result, &err));
    SUCCEEDS(mw_value_create(&pair, &err, "[{a: i}, {b: i}]", 1, 1));
    FAILS(MW_INVALID_ARGUMENT, "key \"a\"", fold(MW_REDUCE_MAX, pair, &result, &err));
    SUCCEEDS(mw_value_create(&pair, &err, "[T, T]", &(mw_array){MW_UINT8, 1, {2}, "ab"},
                             &(mw_array){MW_UINT8, 2, {2, 1}, "ab"}));
    FAILS(MW_WRONG_SHAPE, "different sizes", fold(MW_REDUCE_SUM, pair, &result, &err));
}

static void sixteen_bit_floats_round_to_nearest_even(void **state) {
    (void)state;
    assert_true(mw_float16_widen(0x0001) == 0x1p-24F && mw_float16_widen(0xfbff) == -65504);
    assert_int_equal(mw_float16_narrow(65520), 0x7c00);
    for (uint16_t bits = 0; bits < 0x7f7f; bits++) {
        float (*widen)(uint16_t) = mw_bfloat16_widen;
        uint16_t (*narrow)(float) = mw_bfloat16_narrow;
        for (int format = 0; format < 1 + (bits < 0x7bff); format++) {
            float middle = (float)(((double)widen(bits) + widen(bits + 1)) / 2);
            REQUIRE(narrow(widen(bits)) == bits && narrow(middle) == bits + (bits & 1));
            REQUIRE(narrow(nextafterf(middle, 0)) == bits);
            REQUIRE(narrow(nextafterf(middle, INFINITY)) == bits + 1);
            widen = mw_float16_widen;
            narrow = mw_float16_narrow;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_call_builds_and_one_reads),
        cmocka_unit_test(a_mismatch_says_where_it_is),
        cmocka_unit_test(bad_formats_and_contents_are_refused),
        cmocka_unit_test(sharing_cannot_pass_the_limits),
        cmocka_unit_test(reducers_fold_element_by_element),
        cmocka_unit_test(what_cannot_be_folded_is_named),
        cmocka_unit_test(sixteen_bit_floats_round_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
