#include "gpu/backend.h"

#include "gpu/cpu/cpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static mw_status load_plugin(const char *folder, const char *name, const mw_backend **backend,
                             mw_error *err) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/backend-%s.so", folder, name) >= (int)sizeof path)
        return MW_FAIL(err, MW_TOO_LARGE, "the path of the plugins' folder is too long");
    if (access(path, F_OK) != 0)
        return MW_FAIL(err, MW_UNSUPPORTED, "this build has no %s backend: there is no %s", name,
                       path);
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!plugin)
        return MW_FAIL(err, MW_BAD_MODULE, "cannot load the %s backend: %s", name, dlerror());
    *backend = dlsym(plugin, "mw_backend_plugin");
    if (*backend && (*backend)->abi == MW_BACKEND_ABI)
        return MW_OK;
    dlclose(plugin);
    return MW_FAIL(err, MW_BAD_MODULE, "%s is not a backend of this version", path);
}

mw_status mw_backend_load(mw_device device, const char *plugin_dir, const mw_backend **backend,
                          mw_error *err) {
    if (device == MW_CUDA)
        return load_plugin(plugin_dir, "cuda", backend, err);
    *backend = &mw_cpu_backend;
    return MW_OK;
}

mw_kernel_function *mw_backend_find_kernel(const mw_backend *backend, const char *op) {
    for (const mw_kernel *const *list = backend->kernels; *list; list++)
        for (const mw_kernel *kernel = *list; kernel->op; kernel++)
            if (strcmp(kernel->op, op) == 0)
                return kernel->run;
    return NULL;
}
