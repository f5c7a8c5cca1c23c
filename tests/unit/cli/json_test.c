#include "client/cli/json.h"

#include "api/limits.h"

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static mw_value *parse(const char *text) {
    mw_value *value;
    mw_error err;
    if (cli_json_parse(text, strlen(text), &value, &err) != MW_OK)
        fail_msg("%s: %s", text, err.message);
    return value;
}

/* Destroys the value. The caller frees the text. */
static char *print(mw_value *value) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    cli_json_print(out, value);
    fclose(out);
    mw_value_destroy(value);
    return text;
}

static void assert_becomes(const char *text, const char *expected) {
    char *printed = print(parse(text));
    assert_string_equal(printed, expected);
    free(printed);
}

static void assert_stays(const char *text) {
    assert_becomes(text, text);
}

static void assert_refused(const char *text, const char *words) {
    mw_value *value;
    mw_error err = {0};
    if (cli_json_parse(text, strlen(text), &value, &err) == MW_OK || !strstr(err.message, words))
        fail_msg("%.80s: expected \"%s\", but got \"%s\"", text, words, err.message);
}

static void plain_json_keeps_its_kinds_and_order(void **state) {
    (void)state;
    assert_stays("null");
    assert_stays("{\"b\":[true,false,null,1,1.0,\"1\"],\"a\":{},\"\":[]}");
    assert_stays("[9223372036854775807,-9223372036854775808,9007199254740993]");
    assert_becomes("\xef\xbb\xbf {\r\n\t\"a\" : 1E2 }\r\n", "{\"a\":100.0}");
}

static void doubles_print_in_their_shortest_form(void **state) {
    (void)state;
    assert_stays("[0.1,0.30000000000000004,-0.0,1e+22,5e-324,1.7976931348623157e+308]");
    assert_stays("[{\"$double\":\"nan\"},{\"$double\":\"inf\"},{\"$double\":\"-inf\"}]");
}

static void any_double_reads_back_exactly(void **state) {
    (void)state;
    /* A step of 2^64 over the golden ratio spreads the patterns over every exponent. */
    for (uint64_t i = 0, bits = 0; i < 20000; i++, bits += 0x9e3779b97f4a7c15) {
        double real, read;
        memcpy(&real, &bits, sizeof real);
        mw_value *value;
        assert_int_equal(mw_value_create(&value, NULL, "f", real), MW_OK);
        char *text = print(value);
        value = parse(text);
        assert_int_equal(mw_value_kind(value), MW_DOUBLE);
        assert_int_equal(mw_value_read(value, NULL, "f", &read), MW_OK);
        if (isnan(real) ? !isnan(read) : read != real)
            fail_msg("%" PRIx64 " was printed as %s", bits, text);
        mw_value_destroy(value);
        free(text);
    }
}

static void strings_keep_nul_and_hide_controls(void **state) {
    (void)state;
    assert_stays("\"a\\u0000b\\n\\\"\\\\ \\u001b[2J \\u009b \\u202e caf\xc3\xa9 \xe2\x82\xac\"");
    assert_stays("{\"\\u001b\":1}");
}

static void bytes_are_base64(void **state) {
    (void)state;
    mw_value *value = parse("{\"$bytes\":\"AP9oaQ==\"}");
    const void *data;
    size_t size;
    assert_int_equal(mw_value_read(value, NULL, "b", &data, &size), MW_OK);
    assert_int_equal(size, 4);
    assert_memory_equal(data, "\0\xffhi", 4);
    mw_value_destroy(value);
    assert_stays("[{\"$bytes\":\"\"},{\"$bytes\":\"aGk=\"},{\"$bytes\":\"aGkh\"}]");
    char text[10100];
    snprintf(text, sizeof text, "{\"$bytes\":\"%09996daGk=\"}", 7);
    assert_stays(text);

    assert_refused("{\"$bytes\":\"aGk\"}", "base64");
    assert_refused("{\"$bytes\":\"a=Gk\"}", "base64");
    assert_refused("{\"$bytes\":\"a===\"}", "base64");
    assert_refused("{\"$bytes\":\"aG!k\"}", "base64");
    assert_refused("{\"$bytes\":\"aGkh----\"}", "base64");
    assert_refused("{\"$bytes\":1}", "base64");
    assert_stays("[{\"$mesh\":\"CAc=\"},{\"$port\":\"CgA=\"},{\"$buffer\":\"CgA=\"}]");
    assert_refused("{\"$port\":\"\"}", "a port is malformed");
    assert_refused("{\"$mesh\":\"/w==\"}", "a mesh is malformed");
}

#define TENSOR(dtype, sizes, data)                                                                 \
    "{\"$tensor\":{\"dtype\":\"" dtype "\",\"sizes\":[" sizes "],\"data\":[" data "]}}"

static void tensors_of_each_dtype_read_back(void **state) {
    (void)state;
    mw_value *value = parse(TENSOR("float32", "2,1", "0.5,-3"));
    mw_array array;
    assert_int_equal(mw_value_read(value, NULL, "T", &array), MW_OK);
    assert_int_equal(array.dtype, MW_FLOAT32);
    assert_memory_equal(array.sizes, ((int64_t[]){2, 1}), 2 * sizeof(int64_t));
    assert_memory_equal(array.data, ((float[]){0.5F, -3}), 2 * sizeof(float));
    mw_value_destroy(value);

    assert_stays(TENSOR("float32", "3", "0.1,1e-45,{\"$double\":\"nan\"}"));
    assert_stays(TENSOR("float64", "", "0.30000000000000004"));
    assert_stays(TENSOR("float16", "2", "65504.0,{\"$double\":\"-inf\"}"));
    assert_becomes(TENSOR("bfloat16", "1", "257"), TENSOR("bfloat16", "1", "256.0"));
    assert_stays(TENSOR("int32", "2", "-2147483648,2147483647"));
    assert_stays(TENSOR("int64", "1", "9007199254740993"));
    assert_stays(TENSOR("uint8", "2,0", ""));
    assert_stays(TENSOR("bool", "2", "true,false"));
}

static void a_wrong_tensor_is_explained(void **state) {
    (void)state;
    assert_refused(TENSOR("float", "1", "1"), "no dtype \"float\"");
    assert_refused(TENSOR("int32", "2,2", "1"), "make 4 elements, but its data is a list of 1");
    assert_refused(TENSOR("int32", "1.0", "1"), "sizes are a list");
    assert_refused(TENSOR("int32", "1,1,1,1,1,1,1,1,1", "1"), "up to 8");
    assert_refused(TENSOR("int32", "2", "1,2147483648"), "element 1 of a tensor is no int32");
    assert_refused(TENSOR("uint8", "1", "-1"), "is no uint8");
    assert_refused(TENSOR("int64", "1", "1.5"), "is no int64");
    assert_refused(TENSOR("float32", "1", "\"1\""), "is no float32");
    assert_refused("{\"$tensor\":[]}", "$tensor takes");
}

static void a_map_that_looks_like_a_tag_is_wrapped(void **state) {
    (void)state;
    mw_value *value;
    assert_int_equal(mw_value_create_map(&value, (const char *[]){"$bytes"},
                                         (const mw_value *[]){NULL}, 1, NULL),
                     MW_OK);
    char *text = print(value);
    assert_string_equal(text, "{\"$map\":{\"$bytes\":null}}");
    assert_stays(text);
    free(text);
    assert_stays("{\"$map\":{\"$map\":{\"$bytes\":\"aGk=\"}}}");
    assert_stays("[{\"$bytes\":1,\"b\":2},{\"$ref\":1}]");
}

static void bad_text_is_located(void **state) {
    (void)state;
    assert_refused("", "line 1");
    assert_refused("[1,\n 2,]", "line 2, column 4");
    assert_refused("1 2", "end of file expected");
    assert_refused("{\"a\":1,\"a\":2}", "duplicate");
    assert_refused("9223372036854775808", "too big");
    assert_refused("\"\xff\"", "0xff");
    assert_refused("{\"a\\u0000\":1}", "NUL");
    assert_refused("\xff\xfe[", "UTF-16");
    assert_refused("{\"$double\":\"NaN\"}", "$double takes");
}

static char *nest(size_t depth) {
    char *text = calloc(2 * depth + 1, 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    return text;
}

static void nesting_stops_at_the_protocols_limit(void **state) {
    (void)state;
    const size_t depths[] = {MW_VALUE_DEPTH_MAX, MW_VALUE_DEPTH_MAX + 1, 2000, 100000};
    for (size_t i = 0; i < sizeof depths / sizeof *depths; i++) {
        char *text = nest(depths[i]);
        if (i == 0)
            assert_stays(text);
        else
            assert_refused(text, "nested more than 30 deep");
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_json_keeps_its_kinds_and_order),
        cmocka_unit_test(doubles_print_in_their_shortest_form),
        cmocka_unit_test(any_double_reads_back_exactly),
        cmocka_unit_test(strings_keep_nul_and_hide_controls),
        cmocka_unit_test(bytes_are_base64),
        cmocka_unit_test(tensors_of_each_dtype_read_back),
        cmocka_unit_test(a_wrong_tensor_is_explained),
        cmocka_unit_test(a_map_that_looks_like_a_tag_is_wrapped),
        cmocka_unit_test(bad_text_is_located),
        cmocka_unit_test(nesting_stops_at_the_protocols_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
