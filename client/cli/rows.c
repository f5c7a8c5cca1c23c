#include "client/cli/rows.h"

#include "client/cli/json.h"
#include "client/cli/text.h"

static void print_cell(FILE *out, const mw_value *cell) {
    const char *text;
    if (mw_value_read(cell, NULL, "s", &text) == MW_OK) {
        cli_text_print(out, *text ? text : "-");
    } else if (mw_value_kind(cell) == MW_NULL ||
               (mw_value_kind(cell) == MW_LIST && !mw_value_count(cell))) {
        fputc('-', out);
    } else if (mw_value_kind(cell) == MW_LIST) {
        for (size_t i = 0; i < mw_value_count(cell); i++) {
            fputs(i ? "," : "", out);
            print_cell(out, mw_value_get_item(cell, i));
        }
    } else {
        cli_json_print(out, cell);
    }
}

static mw_status print_table(const mw_value *rows, const char *const *columns, mw_error *err) {
    cli_table table;
    MW_TRY(cli_table_begin(&table, err));
    for (const char *const *column = columns; *column; column++)
        fprintf(table.rows, "%s%c", *column, column[1] ? '\t' : '\n');
    for (size_t row = 0; row < mw_value_count(rows); row++) {
        for (const char *const *column = columns; *column; column++) {
            print_cell(table.rows, mw_value_get(mw_value_get_item(rows, row), *column));
            fputc(column[1] ? '\t' : '\n', table.rows);
        }
    }
    return cli_table_end(&table, stdout, err);
}

static void print_lines(const mw_value *rows) {
    for (size_t row = 0; row < mw_value_count(rows); row++) {
        cli_json_print(stdout, mw_value_get_item(rows, row));
        putchar('\n');
    }
}

mw_status cli_rows_print(const mw_value *rows, const char *const *columns, bool json,
                         mw_error *err) {
    if (!json)
        return print_table(rows, columns, err);
    print_lines(rows);
    return MW_OK;
}
