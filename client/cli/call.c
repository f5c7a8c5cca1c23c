#include "client/cli/connection.h"
#include "client/cli/json.h"
#include "client/cli/message.h"
#include "client/cli/text.h"

#include <string.h>

enum {
    OPTION_REDUCE = 0x100,
    OPTION_TIMEOUT,
    OPTION_JSON,
};

static const struct argp_option options[] = {
    {"reduce", OPTION_REDUCE, "HOW", 0, "Fold the replies into one: sum, min, max, and, or", 0},
    {"timeout", OPTION_TIMEOUT, "SECONDS", 0, "Give the call up after this long", 0},
    {"json", OPTION_JSON, NULL, 0, "Print a line of JSON for each member, not a table", 0},
    {0},
};

struct request {
    cli_message message;
    mw_reducer reducer;
    double timeout;
    bool json;
};

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    static const char *const reducers[] = {"sum", "min", "max", "and", "or", NULL};
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->message;
        return 0;
    case OPTION_REDUCE:
        request->reducer = MW_REDUCE_SUM + cli_parse_choice(state, "--reduce", arg, reducers);
        return 0;
    case OPTION_TIMEOUT:
        request->timeout = cli_parse_seconds(state, "--timeout", arg);
        return 0;
    case OPTION_JSON:
        request->json = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void print_json_error(mw_status code, const char *message) {
    printf("\"error\":{\"code\":\"%s\",\"message\":", mw_status_name(code));
    cli_text_quote(stdout, message, strlen(message));
    putchar('}');
}

static void print_json_value(const mw_value *value) {
    fputs("\"value\":", stdout);
    cli_json_print(stdout, value);
}

static void print_json_member(const mw_value_mesh *values, uint32_t rank) {
    const mw_shape *shape = mw_value_mesh_get_shape(values);
    printf("{\"rank\":%u,\"point\":{", rank);
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++)
        printf("%s\"%s\":%u", dim ? "," : "", mw_shape_label(shape, dim),
               mw_shape_coordinate(shape, rank, dim));
    fputs("},", stdout);
    const mw_value *value;
    const mw_failure *failure = mw_value_mesh_get_failure(values, rank);
    if (failure)
        print_json_error(failure->code, failure->message);
    else if (mw_value_mesh_get(values, rank, &value, NULL) == MW_OK)
        print_json_value(value);
    puts("}");
}

static void print_row(FILE *out, const mw_value_mesh *values, uint32_t rank) {
    const mw_shape *shape = mw_value_mesh_get_shape(values);
    fprintf(out, "%u\t", rank);
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++)
        fprintf(out, "%u\t", mw_shape_coordinate(shape, rank, dim));
    const mw_value *value;
    const mw_failure *failure = mw_value_mesh_get_failure(values, rank);
    if (failure) {
        fprintf(out, "%s: ", mw_status_name(failure->code));
        cli_text_print(out, failure->message);
    } else if (mw_value_mesh_get(values, rank, &value, NULL) == MW_OK) {
        cli_json_print(out, value);
    }
    fputc('\n', out);
}

static mw_status print_members(const mw_value_mesh *values, bool json, mw_error *err) {
    const mw_shape *shape = mw_value_mesh_get_shape(values);
    if (json) {
        for (uint32_t rank = 0; rank < mw_shape_count(shape); rank++)
            print_json_member(values, rank);
        return MW_OK;
    }
    cli_table table;
    MW_TRY(cli_table_begin(&table, err));
    fputs("rank\t", table.rows);
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++)
        fprintf(table.rows, "%s\t", mw_shape_label(shape, dim));
    fputs("value\n", table.rows);
    for (uint32_t rank = 0; rank < mw_shape_count(shape); rank++)
        print_row(table.rows, values, rank);
    return cli_table_end(&table, stdout, err);
}

/* A fold that lacks some members is not shown: it would pass for the whole. */
static void print_reduced(mw_future *future, mw_status status, const mw_error *err, bool json) {
    if (json) {
        putchar('{');
        if (status == MW_OK)
            print_json_value(mw_future_get_value(future));
        else
            print_json_error(status, err->message);
        puts("}");
    } else if (status == MW_OK) {
        cli_json_print(stdout, mw_future_get_value(future));
        putchar('\n');
    }
}

static mw_status report(const struct request *request, mw_future *future, mw_error *err) {
    mw_status status = mw_future_wait(future, MW_FOREVER, err);
    const mw_value_mesh *values = mw_future_get_values(future);
    if (values && request->reducer)
        print_reduced(future, status, err, request->json);
    else if (values)
        MW_TRY(print_members(values, request->json, err));
    return status;
}

static mw_status call(mw_client *client, const void *input, mw_error *err) {
    const struct request *request = input;
    const cli_message *message = &request->message;
    mw_mesh *mesh;
    MW_TRY(cli_find(client, message->mesh, message->on, &mesh, err));
    mw_call_options how = {
        .size = sizeof how, .reducer = request->reducer, .timeout = request->timeout};
    mw_future *future = mw_call_with(mesh, message->endpoint, &how, "v", message->argument);
    mw_status status = report(request, future, err);
    mw_future_destroy(future);
    mw_mesh_destroy(mesh);
    return status;
}

int cli_call(cli_globals *globals, int argc, char **argv) {
    static const struct argp_child children[] = {{.argp = &cli_message_argp}, {0}};
    static const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .children = children,
        .doc = "Runs an endpoint on each member of a mesh and prints the replies in rank order. "
               "It fails if any member does."};
    struct request request = {0};
    cli_parse(&argp, &request, globals, argc, argv);
    int status = cli_run_connected(globals, call, &request);
    mw_value_destroy(request.message.argument);
    return status;
}
