#include "server/proc/plugins.h"

#include "server/proc/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

static const mw_device_memory *device_memory;
static const mw_digests *digests;

static const void *load(const char *file, const char *symbol) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", mw_plugin_dir(), file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *table = library ? dlsym(library, symbol) : NULL;
    if (!table)
        fprintf(stderr, "milkweed-proc: %s\n", dlerror());
    return table;
}

static void load_device_memory(void) {
    device_memory = load("memory-cuda.so", "mw_device_memory_plugin");
}

const mw_device_memory *mw_plugins_get_device_memory(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_device_memory);
    return device_memory;
}

static void load_digests(void) {
    digests = load("digest.so", "mw_digests_plugin");
}

mw_digest *mw_digest_create(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_digests);
    return digests ? digests->create() : NULL;
}

mw_status mw_digest_add(mw_digest *digest, mw_bytes bytes, mw_error *err) {
    return digests->add(digest, bytes, err);
}

mw_status mw_digest_finish(mw_digest *digest, char text[MW_DIGEST_LENGTH + 1], mw_error *err) {
    return digests->finish(digest, text, err);
}

mw_status mw_digest_finish_bytes(mw_digest *digest, uint8_t bytes[MW_DIGEST_LENGTH / 2],
                                 mw_error *err) {
    return digests->finish_bytes(digest, bytes, err);
}

void mw_digest_destroy(mw_digest *digest) {
    if (digest)
        digests->destroy(digest);
}
