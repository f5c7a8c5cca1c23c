#include "client/cli/text.h"

#include "client/cli/json.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static char printed[256];

static FILE *capture(void) {
    return fmemopen(printed, sizeof printed, "w");
}

static void assert_printed(FILE *out, const char *expected) {
    fclose(out);
    assert_string_equal(printed, expected);
}

static void text_cannot_steer_a_terminal(void **state) {
    (void)state;
    FILE *out = capture();
    cli_text_print(out, "\x1b]0;x\a\r\n\t\x7f\xc2\x9b\xe2\x80\xa8 \"a\" \xc2\xa3\xe2\x80\xa6");
    assert_printed(out, "\\u001b]0;x\\u0007\\u000d\\n\\t\\u007f\\u009b\\u2028 \"a\" "
                        "\xc2\xa3\xe2\x80\xa6");
}

static void columns_line_up_with_no_trailing_space(void **state) {
    (void)state;
    cli_table table;
    assert_int_equal(cli_table_begin(&table, NULL), MW_OK);
    fputs("a\tbbb\tc\n1234\t\tlong text\n", table.rows);
    FILE *out = capture();
    assert_int_equal(cli_table_end(&table, out, NULL), MW_OK);
    assert_printed(out, "a     bbb  c\n"
                        "1234       long text\n");
}

static void a_tensor_prints_a_row_a_line(void **state) {
    (void)state;
    const int32_t data[] = {1, 2, 3, 4, 5, 6};
    FILE *out = capture();
    cli_json_print_rows(out, &(mw_array){MW_INT32, 3, {1, 2, 3}, data});
    cli_json_print_rows(out, &(mw_array){MW_INT32, 0, {0}, data});
    cli_json_print_rows(out, &(mw_array){MW_INT32, 2, {1000000, 0}, data});
    assert_printed(out, "[[[1, 2, 3],\n"
                        "  [4, 5, 6]]]"
                        "1"
                        "[]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_cannot_steer_a_terminal),
        cmocka_unit_test(columns_line_up_with_no_trailing_space),
        cmocka_unit_test(a_tensor_prints_a_row_a_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
