/* An actor that has loaded the CUDA driver, as one with kernels of its own would have. */
#include <dlfcn.h>
#include <milkweed/actor.h>

static mw_status init(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)message;
    return dlopen("libcuda.so.1", RTLD_NOW) ? MW_OK
                                            : MW_FAIL(err, MW_HANDLER_ERROR, "%s", dlerror());
}

static mw_status fail(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)message;
    return MW_FAIL(err, MW_HANDLER_ERROR, "the kernel failed");
}

static mw_status succeed(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return mw_message_reply(message, err, "i", 1);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(fail, NULL, NULL), MW_ENDPOINT(succeed, NULL, NULL), {0}};
static const mw_class launcher = {"launcher", .init = init, .endpoints = endpoints};
MW_MODULE(&launcher);
