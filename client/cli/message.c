#include "client/cli/message.h"

#include "api/limits.h"
#include "auth/file.h"
#include "client/cli/json.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static mw_status read_file(const char *path, mw_value **value, mw_error *err) {
    if (strcmp(path, "-") == 0)
        path = "/dev/stdin";
    mw_vector text = {0};
    mw_status status = mw_file_read("the JSON file", path, MW_VALUE_MAX, &text, err);
    if (status == MW_OK) {
        status = cli_json_parse((const char *)text.data, text.size, value, err);
        if (status != MW_OK)
            mw_error_set(err, status, "%s: %s", path, err->message);
    }
    mw_vector_clear(&text);
    return status;
}

mw_value *cli_parse_json(const struct argp_state *state, const char *text) {
    mw_value *value = NULL;
    mw_error err;
    if (*text == '@') {
        mw_status status = read_file(text + 1, &value, &err);
        if (status != MW_OK)
            exit(cli_finish(status, &err));
    } else if (cli_json_parse(text, strlen(text), &value, &err) != MW_OK) {
        argp_error(state, "%s%s", err.message,
                   isalpha((unsigned char)*text) ? " (a string is written '\"like this\"')" : "");
    }
    return value;
}

enum {
    OPTION_ON = 0x100,
};

/* getopt would take the number -5.25 for an option, so it is one: -5, with the argument ".25". */
#define DIGIT(key)                                                                                 \
    { NULL, key, "REST", OPTION_ARG_OPTIONAL | OPTION_HIDDEN, NULL, 0 }

static const struct argp_option options[] = {
    {"on", OPTION_ON, "SLICES", 0, "Only these members, as in host=0,gpu=1:3 or 'host=0|gpu=1'", 0},
    DIGIT('0'),
    DIGIT('1'),
    DIGIT('2'),
    DIGIT('3'),
    DIGIT('4'),
    DIGIT('5'),
    DIGIT('6'),
    DIGIT('7'),
    DIGIT('8'),
    DIGIT('9'),
    {0},
};

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    cli_message *message = state->input;
    if (key >= '0' && key <= '9')
        return cli_parse_operand(&message->operands, ARGP_KEY_ARG, state->argv[state->next - 1],
                                 state);
    switch (key) {
    case ARGP_KEY_INIT:
        message->operands = (cli_operands){.names = {"NAME", "ENDPOINT"}, .optional = 1};
        return 0;
    case OPTION_ON:
        if (message->on)
            argp_error(state, "--on is given twice; join the dimensions, as in host=1,gpu=0");
        message->on = arg;
        return 0;
    case ARGP_KEY_SUCCESS:
        message->mesh = message->operands.values[0];
        message->endpoint = message->operands.values[1];
        if (message->operands.values[2])
            message->argument = cli_parse_json(state, message->operands.values[2]);
        return 0;
    default:
        return cli_parse_operand(&message->operands, key, arg, state);
    }
}

const struct argp cli_message_argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "NAME ENDPOINT [JSON]",
    .doc = "\vJSON is the argument, null by default. @FILE reads it from a file, and @- from the "
           "standard input.",
};
