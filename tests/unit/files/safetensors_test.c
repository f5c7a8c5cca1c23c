#include "tests/unit/files/fixture.h"

#include <stdio.h>
#include <unistd.h>

#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"
#define ONE(name, dtype, shape, offsets) "{" ENTRY(name, dtype, shape, offsets) "}"
#define TWO(first, second) "{" first "," second "}"

static void reads_unaligned_and_empty_tensors_in_any_order(void **state) {
    (void)state;
    static const char json[] =
        "{\"late\": {\"data_offsets\": [3, 11], \"shape\": [], \"dtype\": \"F64\", \"new\": 1},"
        "\"none\": {\"dtype\": \"F32\", \"shape\": [2, 0], \"data_offsets\": [3, 3]},"
        "\"last\": {\"dtype\": \"BF16\", \"shape\": [1, 2], \"data_offsets\": [11, 15]},"
        "\"flags\": {\"dtype\": \"BOOL\", \"shape\": [3], \"data_offsets\": [0, 3]}}     ";
    put_safetensors(json, "\7\0\1ghijklmnwxyz", 15);
    expect_tensor(SAMPLE, "late", (mw_array){MW_FLOAT64, 0, {0}, "ghijklmn"});
    expect_tensor(SAMPLE, "none", (mw_array){MW_FLOAT32, 2, {2, 0}, NULL});
    expect_tensor(SAMPLE, "last", (mw_array){MW_BFLOAT16, 2, {1, 2}, "wxyz"});
    expect_tensor(SAMPLE, "flags", (mw_array){MW_BOOL8, 1, {3}, "\1\0\1"});

    size_t index;
    mw_tensor_file *file = open_file(SAMPLE);
    assert_int_equal(mw_tensor_file_count(file), 4);
    assert_string_equal(mw_tensor_file_get_name(file, 0), "late");
    assert_string_equal(mw_tensor_file_get_name(file, 3), "flags");
    FAILS(MW_NOT_FOUND, SAMPLE ": it has no tensor \"lat\"",
          mw_tensor_file_find(file, "lat", &index, &err));
    FAILS(MW_INVALID_ARGUMENT, "4 tensors: name one",
          mw_tensor_file_find(file, NULL, &index, &err));
    mw_tensor_file_destroy(file);
}

static void finds_names_in_any_unicode(void **state) {
    (void)state;
    put_safetensors(
        TWO(ENTRY("\\u91cd\\ud83e\\udd8b\\\"", "U8", "", "0,1"), ENTRY("вес/é", "U8", "", "1,2")),
        "ab", 2);
    expect_tensor(SAMPLE, "重🦋\"", (mw_array){MW_UINT8, 0, {0}, "a"});
    expect_tensor(SAMPLE, "вес/é", (mw_array){MW_UINT8, 0, {0}, "b"});
}

static void gives_the_metadata(void **state) {
    (void)state;
    const char *format, *note;
    size_t size, index;
    put_safetensors("{\"__metadata__\":{\"format\":\"pt\",\"note\":\"a\\u0000b\"}}", NULL, 0);
    mw_tensor_file *file = open_file(SAMPLE);
    SUCCEEDS(mw_value_read(mw_tensor_file_get_metadata(file), &err, "{format: s, note: S}", &format,
                           &note, &size));
    assert_string_equal(format, "pt");
    assert_int_equal(size, 3);
    assert_memory_equal(note, "a\0b", 3);
    FAILS(MW_NOT_FOUND, "no tensors", mw_tensor_file_find(file, NULL, &index, &err));
    mw_tensor_file_destroy(file);

    put_safetensors(" " TWO("\"__metadata__\":null", ENTRY("a", "U8", "", "0,1")), "a", 1);
    expect_tensor(SAMPLE, NULL, (mw_array){MW_UINT8, 0, {0}, "a"});
}

static void a_tensor_that_we_cannot_hold_spares_the_others(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {ENTRY("odd", "I16", "4", "0,8"), "tensor \"odd\" has the dtype I16 (int16)"},
        {ENTRY("odd", "C64", "", "0,8"), "complex64"},
        {ENTRY("odd", "F8_E4M3", "8", "0,8"), "F8_E4M3 (float8)"},
        {ENTRY("odd", "F4", "16", "0,8"), "float4"},
        {ENTRY("odd", "Q3", "5", "0,8"), "Q3 (unknown)"},
        {ENTRY("odd", "U8", "1,1,1,1,1,1,1,1,8", "0,8"), "9 dimensions"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char json[256];
        mw_array array;
        mw_value *value;
        sprintf(json, TWO("%s", ENTRY("good", "U8", "2", "8,10")), cases[i][0]);
        put_safetensors(json, "0123456789", 10);
        expect_tensor(SAMPLE, "good", (mw_array){MW_UINT8, 1, {2}, "89"});
        mw_tensor_file *file = open_file(SAMPLE);
        FAILS(MW_UNSUPPORTED, cases[i][1], mw_tensor_file_describe(file, 0, &array, &err));
        FAILS(MW_UNSUPPORTED, cases[i][1], mw_tensor_file_read(file, 0, 0, 1, json, &err));
        FAILS(MW_UNSUPPORTED, cases[i][1], mw_tensor_file_read_value(file, 0, &value, &err));
        mw_tensor_file_destroy(file);
    }
}

#define LONG_NAME "model.layers.0.\\\"attention\\\".weight"

static void refuses_a_header_that_lies(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {TWO(ENTRY("a", "U8", "5", "0,5"), ENTRY("b", "U8", "4", "4,8")),
         "\"a\" and \"b\" overlap"},
        {TWO(ENTRY("a", "U8", "8", "0,8"), ENTRY("b", "U8", "8", "0,8")), "overlap"},
        {TWO(ENTRY("a", "U8", "2", "0,2"), ENTRY("b", "U8", "4", "4,8")),
         "hole of 2 bytes before tensor \"b\""},
        {TWO(ENTRY(LONG_NAME, "U8", "4", "0,4"), ENTRY(LONG_NAME, "U8", "4", "4,8")),
         "the name \"" LONG_NAME "\" twice"},
        {ONE("a", "U8", "6", "2,8"), "hole of 2 bytes"},
        {ONE("a", "U8", "6", "0,6"), "last 2 bytes belong to no tensor"},
        {ONE("a", "U8", "9", "0,9"), "truncated"},
        {ONE("a", "F32", "3", "0,8"), "tensor \"a\" needs 12 bytes"},
        {ONE("a", "I16", "3", "0,8"), "tensor \"a\" needs 6 bytes"},
        {ONE("a", "U8", "8", "8,0"), "ends before it begins"},
        {ONE("a", "U8", "8", "-8,0"), "two data_offsets"},
        {ONE("a", "U8", "8", "0,8,8"), "two data_offsets"},
        {ONE("a", "U8", "8", "0,9223372036854775807"), "overflow"},
        {ONE("a", "U8", "18446744073709551624", "0,8"), "overflow"},
        {ONE("a", "F64", "2305843009213693953", "0,8"), "overflow"},
        {ONE("a", "U8", "4294967296,4294967296", "0,8"), "overflow"},
        {ONE("a", "U8", "-2,-4", "0,8"), "not a whole number"},
        {ONE("a", "U8", "8.0", "0,8"), "not a whole number"},
        {ONE("a", "U8\\u0000", "8", "0,8"), "has no dtype"},
        {ONE("\xff", "U8", "8", "0,8"), "not valid JSON"},
        {ONE("a\\u0000b", "U8", "8", "0,8"), "NUL"},
        {ONE("a", "U8", "8", "0,8") "x", "not valid JSON"},
        {"{\"a\":7}", "has no dtype"},
        {"{\"a\":{\"dtype\":\"U8\"}}", "has no shape"},
        {"{\"__metadata__\":{\"step\":7}}", "\"step\" is not a string"},
        {"{\"__metadata__\":[]}", "metadata is not a JSON object"},
        {" []", "header is not a JSON object"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_safetensors(cases[i][0], "01234567", 8);
        expect_refusal(MW_INVALID_ARGUMENT, cases[i][1]);
    }
}

static void a_length_is_not_taken_for_another_formats_magic(void **state) {
    (void)state;
    static char json[0x8b1f + 1];
    const int lengths[] = {0x0280, 0x0a7b, 0x227b, 0x8b1f};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        snprintf(json, sizeof json, "%-*s", lengths[i], ONE("a", "U8", "", "0,1"));
        put_safetensors(json, "a", 1);
        expect_tensor(SAMPLE, "a", (mw_array){MW_UINT8, 0, {0}, "a"});
    }
}

static void limits_the_headers_bytes(void **state) {
    (void)state;
    put_bytes(SAMPLE, "\xff\xff\xff\xff\xff\xff\xff\xff{}", 10);
    expect_refusal(MW_INVALID_ARGUMENT, "claims 18446744073709551615 bytes, and only 2 follow");
    const uint64_t start[] = {MW_SAFETENSORS_HEADER_MAX + 1, '{'};
    put_bytes(SAMPLE, start, sizeof start);
    REQUIRE(truncate(SAMPLE, 2 * MW_SAFETENSORS_HEADER_MAX) == 0);
    expect_refusal(MW_TOO_LARGE, "over the limit");
}

static void put_repeated(const char *start, const char *repeated, const char *end) {
    mw_vector json = {0};
    mw_vector_append(&json, start, strlen(start));
    for (int i = 0; i < MW_SAFETENSORS_ITEMS_MAX; i++)
        mw_vector_append(&json, repeated, strlen(repeated));
    mw_vector_append(&json, end, strlen(end) + 1);
    put_safetensors((const char *)json.data, NULL, 0);
    mw_vector_clear(&json);
}

static void limits_the_headers_values_but_not_what_its_strings_hold(void **state) {
    (void)state;
    put_repeated("{\"a\":[", "0,", "0]}");
    expect_refusal(MW_TOO_LARGE, "JSON values");
    put_repeated("{\"__metadata__\":{\"config\":\"\\\"", "0,", "\"}}");
    mw_tensor_file *file = open_file(SAMPLE);
    assert_non_null(mw_value_get(mw_tensor_file_get_metadata(file), "config"));
    mw_tensor_file_destroy(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_TEST(reads_unaligned_and_empty_tensors_in_any_order),
        FILE_TEST(finds_names_in_any_unicode),
        FILE_TEST(gives_the_metadata),
        FILE_TEST(a_tensor_that_we_cannot_hold_spares_the_others),
        FILE_TEST(refuses_a_header_that_lies),
        FILE_TEST(a_length_is_not_taken_for_another_formats_magic),
        FILE_TEST(limits_the_headers_bytes),
        FILE_TEST(limits_the_headers_values_but_not_what_its_strings_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
