#include "client/cli/connection.h"
#include "client/cli/message.h"

enum {
    OPTION_CLASS = 0x100,
    OPTION_MODULE,
    OPTION_SHAPE,
    OPTION_DEVICE,
    OPTION_INIT,
};

static const struct argp_option options[] = {
    {"class", OPTION_CLASS, "CLASS", 0, "A class of the module, or a built-in one: probe, engine",
     0},
    {"module", OPTION_MODULE, "FILE", 0, "The shared object that has the class", 0},
    {"shape", OPTION_SHAPE, "SHAPE", 0, "As in host=2,gpu=2 (default: one proc)", 0},
    {"device", OPTION_DEVICE, "DEVICE", 0, "cpu (the default), or cuda for a GPU a proc", 0},
    {"init", OPTION_INIT, "JSON", 0, "The argument of each actor's init, or @FILE", 0},
    {0},
};

struct request {
    cli_operands operands;
    const char *class_name;
    const char *module;
    const char *shape;
    mw_device device;
    mw_value *init;
};

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    static const char *const devices[] = {[MW_CPU] = "cpu", [MW_CUDA] = "cuda", NULL};
    struct request *request = state->input;
    switch (key) {
    case OPTION_CLASS:
        request->class_name = arg;
        return 0;
    case OPTION_MODULE:
        request->module = arg;
        return 0;
    case OPTION_SHAPE:
        request->shape = arg;
        return 0;
    case OPTION_DEVICE:
        request->device = cli_parse_choice(state, "--device", arg, devices);
        return 0;
    case OPTION_INIT:
        mw_value_destroy(request->init);
        request->init = cli_parse_json(state, arg);
        return 0;
    case ARGP_KEY_SUCCESS:
        if (!request->class_name)
            argp_error(state, "--class is missing");
        return 0;
    default:
        return cli_parse_operand(&request->operands, key, arg, state);
    }
}

static mw_status spawn(mw_client *client, const void *input, mw_error *err) {
    const struct request *request = input;
    mw_spawn_options how = {.size = sizeof how,
                            .name = request->operands.values[0],
                            .detached = true,
                            .device = request->device,
                            .module = request->module,
                            .init = request->init};
    return mw_await(mw_spawn(client, request->shape, request->class_name, &how), err);
}

int cli_spawn(cli_globals *globals, int argc, char **argv) {
    static const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .args_doc = "NAME --class CLASS",
        .doc = "Makes a mesh of procs with an actor on each, and returns when they are ready. The "
               "mesh lives until it is stopped."};
    struct request request = {.operands.names = {"NAME"}};
    cli_parse(&argp, &request, globals, argc, argv);
    int status = cli_run_connected(globals, spawn, &request);
    mw_value_destroy(request.init);
    return status;
}
