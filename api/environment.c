#include "api/environment.h"

#include "api/name.h"
#include "api/term.h"

#include <string.h>

/* With these a proc could take another's GPU by mistake, or NCCL mistake whose it has. */
static const char *const reserved[] = {
    "CUDA_VISIBLE_DEVICES=", "NVIDIA_VISIBLE_DEVICES=", "NCCL_HOSTID="};

static mw_status check_variable(const char *variable, size_t place, mw_error *err) {
    size_t length = mw_label_length(variable);
    int shown = length < 80 ? (int)length : 80;
    /* What is not a name may be a value that has lost its name. */
    if (!length || variable[length] != '=')
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "environment variable number %zu is not NAME=VALUE, with a name of letters, "
                       "digits and '_' that starts with no digit",
                       place + 1);
    if (!mw_utf8_valid(variable, strlen(variable)))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the value of %.*s is not UTF-8", shown, variable);
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (strncmp(variable, reserved[i], strlen(reserved[i])) == 0)
            return MW_FAIL(
                err, MW_INVALID_ARGUMENT,
                "%.*s cannot be set: the cluster hands out the GPUs, one to each proc of "
                "the device cuda",
                shown, variable);
    return MW_OK;
}

mw_status mw_environment_check(const char *const *variables, size_t count, mw_error *err) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        MW_TRY(check_variable(variables[i], i, err));
        size += strlen(variables[i]) + 1;
    }
    if (size > MW_ENVIRONMENT_MAX)
        return MW_FAIL(err, MW_TOO_LARGE,
                       "the environment variables have %zu bytes, and the limit is 64 KiB: put "
                       "more in the working directory",
                       size);
    return MW_OK;
}
