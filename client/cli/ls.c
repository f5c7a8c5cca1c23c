#include "client/cli/connection.h"
#include "client/cli/json.h"
#include "client/cli/text.h"

enum {
    OPTION_HOSTS = 0x100,
    OPTION_JSON,
};

static const struct argp_option options[] = {
    {"hosts", OPTION_HOSTS, NULL, 0, "List the cluster's hosts instead", 0},
    {"json", OPTION_JSON, NULL, 0, "Print a line of JSON for each, with every field", 0},
    {0},
};

static const char *const mesh_columns[] = {"name",  "tenant", "class", "shape", "device",
                                           "state", "failed", "hosts", NULL};
static const char *const host_columns[] = {"name", "cpus", "gpus", "free_gpus", NULL};

struct request {
    cli_operands operands;
    bool hosts;
    bool json;
};

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    struct request *request = state->input;
    if (key == OPTION_HOSTS)
        request->hosts = true;
    else if (key == OPTION_JSON)
        request->json = true;
    else
        return cli_parse_operand(&request->operands, key, arg, state);
    return 0;
}

static void print_cell(FILE *out, const mw_value *cell) {
    const char *text;
    if (mw_value_read(cell, NULL, "s", &text) == MW_OK) {
        cli_text_print(out, *text ? text : "-");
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

static mw_status list(mw_client *client, const void *input, mw_error *err) {
    const struct request *request = input;
    mw_value *rows;
    MW_TRY(mw_await_value(request->hosts ? mw_list_hosts(client) : mw_list_meshes(client), &rows,
                          err));
    mw_status status = MW_OK;
    if (request->json)
        print_lines(rows);
    else
        status = print_table(rows, request->hosts ? host_columns : mesh_columns, err);
    mw_value_destroy(rows);
    return status;
}

int cli_ls(cli_globals *globals, int argc, char **argv) {
    static const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .doc = "Lists the tenant's meshes, oldest first; for an admin, every tenant's."};
    struct request request = {0};
    cli_parse(&argp, &request, globals, argc, argv);
    return cli_run_connected(globals, list, &request);
}
