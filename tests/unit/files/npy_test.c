#include "tests/unit/files/fixture.h"

#include <stdio.h>

#define DICTIONARY(descr, shape)                                                                   \
    "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }"

static const int32_t six[] = {1, 2, 3, 4, 5, 6};
static const mw_array matrix = {MW_INT32, 2, {2, 3}, six};

static void reads_every_version_and_alignment(void **state) {
    (void)state;
    for (int version = 1; version <= 3; version++)
        for (size_t alignment = 1; alignment <= 64; alignment *= 4) {
            put_npy_version(version, alignment, DICTIONARY("'<i4'", "(2, 3)"), six, sizeof six);
            expect_tensor(SAMPLE, NULL, matrix);
        }
    put_npy_version(4, 64, DICTIONARY("'<i4'", "(2, 3)"), six, sizeof six);
    expect_refusal(MW_UNSUPPORTED, "version is 4.0");
}

static void reads_the_dictionary_however_it_is_spelled(void **state) {
    (void)state;
    static const char *const spellings[] = {
        "{'descr': '<i4', 'fortran_order': False, 'shape': (2L, 3L), }",
        "{u'descr': u'<i4', u'fortran_order': False, u'shape': (2L, 3L)}",
        "{'shape':(2,3,),'fortran_order':False,'descr':'=i4'}",
        " { \"fortran_order\" : False ,\r\n\t\"descr\" : \"i4\" , \"shape\" : ( 2 , 3 ) } ",
    };
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        put_npy(spellings[i], six, sizeof six);
        expect_tensor(SAMPLE, NULL, matrix);
    }
}

static void has_one_unnamed_tensor_and_no_metadata(void **state) {
    (void)state;
    size_t index = 9;
    put_npy(DICTIONARY("'<i4'", "(2, 3)"), six, sizeof six);
    mw_tensor_file *file = open_file(SAMPLE);
    assert_int_equal(mw_tensor_file_count(file), 1);
    assert_string_equal(mw_tensor_file_get_name(file, 0), "");
    assert_null(mw_tensor_file_get_name(file, 1));
    assert_int_equal(mw_value_kind(mw_tensor_file_get_metadata(file)), MW_MAP);
    assert_int_equal(mw_value_count(mw_tensor_file_get_metadata(file)), 0);
    SUCCEEDS(mw_tensor_file_find(file, "", &index, &err));
    assert_int_equal(index, 0);
    FAILS(MW_NOT_FOUND, "its one tensor has no name", mw_tensor_file_find(file, "x", &index, &err));
    mw_tensor_file_destroy(file);
}

static void reads_each_dtype_in_either_byte_order(void **state) {
    (void)state;
    static const struct {
        const char *code;
        mw_dtype dtype;
    } dtypes[] = {{"f2", MW_FLOAT16}, {"f4", MW_FLOAT32}, {"f8", MW_FLOAT64},
                  {"i4", MW_INT32},   {"i8", MW_INT64},   {"u1", MW_UINT8}};
    const uint8_t bytes[] = "0123456789abcdef";
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        for (const char *order = "<>"; *order; order++) {
            size_t width = mw_dtype_size(dtypes[i].dtype);
            char dictionary[100];
            uint8_t expected[16];
            for (size_t at = 0; at < 2 * width; at++)
                expected[at] = bytes[*order == '>' ? at ^ (width - 1) : at];
            sprintf(dictionary, DICTIONARY("'%c%s'", "(2,)"), *order, dtypes[i].code);
            put_npy(dictionary, bytes, 2 * width);
            expect_tensor(SAMPLE, NULL, (mw_array){dtypes[i].dtype, 1, {2}, expected});
        }
}

static void booleans_come_out_as_zero_or_one(void **state) {
    (void)state;
    put_npy(DICTIONARY("'|b1'", "(4,)"), "\0\1\2\xff", 4);
    expect_tensor(SAMPLE, NULL, (mw_array){MW_BOOL8, 1, {4}, "\0\1\1\1"});
}

static void turns_fortran_order_into_rows(void **state) {
    (void)state;
    const int32_t columns[] = {1, 4, 2, 5, 3, 6};
    put_npy("{'descr': '<i4', 'fortran_order': True, 'shape': (2, 3)}", columns, sizeof columns);
    expect_tensor(SAMPLE, NULL, matrix);
}

static void reads_scalars_and_empty_arrays(void **state) {
    (void)state;
    put_npy(DICTIONARY("'<i4'", "()"), six, sizeof *six);
    expect_tensor(SAMPLE, NULL, (mw_array){MW_INT32, 0, {0}, six});
    put_npy("{'descr': '>f8', 'fortran_order': True, 'shape': (3, 0, 5)}", NULL, 0);
    expect_tensor(SAMPLE, NULL, (mw_array){MW_FLOAT64, 3, {3, 0, 5}, NULL});
}

static void names_what_it_cannot_hold(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {DICTIONARY("'<i2'", "()"), "int16 ('<i2')"},
        {DICTIONARY("'|i1'", "()"), "int8"},
        {DICTIONARY("'>u4'", "()"), "uint32"},
        {DICTIONARY("'<c16'", "()"), "complex128"},
        {DICTIONARY("'<f16'", "()"), "float128"},
        {DICTIONARY("'|O'", "()"), "object"},
        {DICTIONARY("'<U12'", "()"), "str"},
        {DICTIONARY("'<M8[ns]'", "()"), "datetime64"},
        {DICTIONARY("'<V2'", "()"), "if it is bfloat16"},
        {DICTIONARY("''", "()"), "unknown"},
        {DICTIONARY("[('x', '<f4'), ('y', '<f4')]", "()"), "structured"},
        {DICTIONARY("'<i4'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)"), "9 dimensions"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_npy(cases[i][0], six, 4);
        expect_refusal(MW_UNSUPPORTED, cases[i][1]);
    }
}

static void refuses_a_header_that_lies(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {DICTIONARY("'<i4'", "(7,)"), "needs 28 bytes of elements, and it has 24"},
        {DICTIONARY("'<i4'", "(5,)"), "4 bytes more"},
        {DICTIONARY("'<i4'", "(4294967296, 4294967296)"), "overflow"},
        {DICTIONARY("'<i4'", "(18446744073709551622,)"), "overflow"},
        {DICTIONARY("'<i4'", "(-2, -3)"), "a size of 0 or more"},
        {DICTIONARY("'<i4'", "(2.0, 3)"), "a comma"},
        {DICTIONARY("'<i4'", "6"), "a tuple"},
        {DICTIONARY("'<i4'", "(6,), 'shape': (6,)"), "'shape' twice"},
        {DICTIONARY("'<i4'", "(6,), 'strides': (4,)"), "unknown key 'strides'"},
        {DICTIONARY("'<i4'", "(6,)") "x", "only padding"},
        {"{'descr': '<i4', 'shape': (6,)}", "lacks 'fortran_order'"},
        {"{'fortran_order': 0}", "True or False"},
        {"{'descr", "a short string"},
        {"", "a dictionary"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_npy(cases[i][0], six, sizeof six);
        expect_refusal(MW_INVALID_ARGUMENT, cases[i][1]);
    }
}

static void refuses_arrays_saved_one_after_another(void **state) {
    (void)state;
    put_npy(DICTIONARY("'<i4'", "(0,)"), NULL, 0);
    mw_vector second = get_bytes(SAMPLE);
    put_npy(DICTIONARY("'<i4'", "(0,)"), second.data, second.size);
    expect_refusal(MW_UNSUPPORTED, "several arrays");
    mw_vector_clear(&second);
}

static void limits_the_header(void **state) {
    (void)state;
    put_bytes(SAMPLE, "\x93NUMPY\2\0\xff\xff\xff\xff{}", 14);
    expect_refusal(MW_INVALID_ARGUMENT, "its header ends at byte 4294967307, but the file at 14");
    put_npy_version(2, MW_NPY_HEADER_MAX, DICTIONARY("'<i4'", "(2, 3)"), six, sizeof six);
    expect_tensor(SAMPLE, NULL, matrix);
    put_npy_version(2, 2 * MW_NPY_HEADER_MAX, DICTIONARY("'<i4'", "(2, 3)"), six, sizeof six);
    expect_refusal(MW_TOO_LARGE, "over the limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_TEST(reads_every_version_and_alignment),
        FILE_TEST(reads_the_dictionary_however_it_is_spelled),
        FILE_TEST(has_one_unnamed_tensor_and_no_metadata),
        FILE_TEST(reads_each_dtype_in_either_byte_order),
        FILE_TEST(booleans_come_out_as_zero_or_one),
        FILE_TEST(turns_fortran_order_into_rows),
        FILE_TEST(reads_scalars_and_empty_arrays),
        FILE_TEST(names_what_it_cannot_hold),
        FILE_TEST(refuses_a_header_that_lies),
        FILE_TEST(refuses_arrays_saved_one_after_another),
        FILE_TEST(limits_the_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
