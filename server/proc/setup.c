#include "server/proc/setup.h"

#include "api/status.h"
#include "server/proc/module.h"

#include <dlfcn.h>
#include <milkweed/setup.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool set_number(const char *name, uint32_t number) {
    char text[16];
    snprintf(text, sizeof text, "%u", number);
    return setenv(name, text, 1) == 0;
}

static bool set_rank_variables(const mw_setup_packet *packet, const mw_proc_info *proc) {
    return set_number("RANK", proc->rank) &&
           set_number("WORLD_SIZE", mw_shape_count(proc->shape)) &&
           set_number("LOCAL_RANK", proc->local_rank) &&
           set_number("LOCAL_WORLD_SIZE", proc->local_count) &&
           setenv("MASTER_ADDR", packet->master_address, 1) == 0 &&
           set_number("MASTER_PORT", packet->master_port);
}

static mw_status set_variables(const mw_setup *setup, const mw_proc_info *proc, mw_error *err) {
    mw_setup_packet *packet = setup->packet;
    bool set = (!*setup->folder || setenv("PWD", setup->folder, 1) == 0) &&
               (!packet->master_port || set_rank_variables(packet, proc));
    /* The packet lasts as long as the proc. */
    for (size_t at = 0; set && at < packet->environment_size;
         at += strlen(packet->environment + at) + 1)
        set = putenv(packet->environment + at) == 0;
    return set ? MW_OK : MW_FAIL_MEMORY(err);
}

static mw_status run_hook(const mw_setup *setup, const mw_proc_info *proc, mw_error *err) {
    const char *name = setup->packet->hook;
    char symbol[MW_NAME_MAX + 32];
    void *library;
    snprintf(symbol, sizeof symbol, "mw_module_setup%s%s", *name ? "_" : "", name);
    MW_TRY(mw_module_open(setup->module_fd, "", &library, err));
    mw_setup_hook *const *hook = dlsym(library, symbol);
    if (!hook && setup->packet->hook_optional)
        return MW_OK;
    if (!hook)
        return MW_FAIL(err, MW_NOT_FOUND, "unknown set-up hook: the module has no %s(%s)",
                       *name ? "MW_NAMED_SETUP" : "MW_SETUP", *name ? name : "...");
    mw_error_set(err, MW_OK, "the hook gave no message");
    mw_status status = (*hook)(proc, err);
    err->message[sizeof err->message - 1] = '\0';
    return status == MW_OK ? MW_OK : MW_FAIL(err, status, "set-up failed: %s", err->message);
}

mw_status mw_setup_apply(const mw_setup *setup, uint32_t index, uint32_t count, mw_error *err) {
    const mw_setup_packet *packet = setup->packet;
    mw_proc_info proc = {packet->first_rank + index, &packet->shape, index, count, packet->device};
    if (*setup->folder && chdir(setup->folder) != 0)
        return MW_FAIL_ERRNO(err, "cannot enter the working directory");
    MW_TRY(set_variables(setup, &proc, err));
    return setup->module_fd < 0 ? MW_OK : run_hook(setup, &proc, err);
}
