/* The class "vault", which owns a buffer and holds another's. In a proc with a GPU its own memory
 * is the device's, which it gets from whichever CUDA runtime the loader finds. */
#include <milkweed/actor_client.h>

#include "tests/e2e/pattern.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    INTO_ALLOCATION = 512, /* a buffer need not start where its allocation does */
    ANY_DIRECTION = 4
};

typedef struct vault {
    mw_client *client;
    int (*allocate)(void **memory, size_t size);
    int (*copy)(void *to, const void *from, size_t size, int direction);
    uint8_t *memory;
    mw_buffer *own, *held;
} vault;

/* It is never freed: the proc does not last long. */
static uint8_t *allocate(const vault *self, size_t size) {
    void *memory = NULL;
    if (!self->allocate)
        return malloc(size + 1);
    if (self->allocate(&memory, size + INTO_ALLOCATION) != 0)
        abort();
    return (uint8_t *)memory + INTO_ALLOCATION;
}

static void copy(const vault *self, void *to, const void *from, size_t size) {
    if (!self->copy)
        memcpy(to, from, size);
    else if (self->copy(to, from, size, ANY_DIRECTION) != 0)
        abort();
}

static void fill(const vault *self, uint8_t *memory, size_t size, int seed) {
    uint8_t *bytes = pattern_create(size, seed);
    copy(self, memory, bytes, size);
    free(bytes);
}

static mw_status reply_with_sum(const vault *self, mw_message *message, const uint8_t *memory,
                                size_t size, mw_error *err) {
    uint8_t *bytes = pattern_create(size, 0);
    copy(self, bytes, memory, size);
    int64_t sum = pattern_sum(bytes, size);
    free(bytes);
    return mw_message_reply(message, err, "I", sum);
}

static mw_status offer(void *state, mw_message *message, mw_error *err) {
    vault *self = state;
    int size, seed;
    bool allocated, writable;
    MW_TRY(mw_message_read(message, err, "[i, i, t, t]", &size, &seed, &allocated, &writable));
    mw_access access = writable ? MW_READ_WRITE : MW_READ_ONLY;
    mw_buffer_destroy(self->own);
    MW_TRY(allocated ? mw_buffer_allocate(self->client, (size_t)size, access, &self->own, err)
                     : mw_buffer_export(self->client, self->memory = allocate(self, (size_t)size),
                                        (size_t)size, access, &self->own, err));
    fill(self, mw_buffer_get_data(self->own), (size_t)size, seed);
    return mw_message_reply(message, err, "B", self->own);
}

static mw_status sum_own(void *state, mw_message *message, mw_error *err) {
    const vault *self = state;
    return reply_with_sum(self, message, mw_buffer_get_data(self->own), mw_buffer_size(self->own),
                          err);
}

static mw_status withdraw(void *state, mw_message *message, mw_error *err) {
    vault *self = state;
    mw_buffer_destroy(self->own);
    self->own = NULL;
    return mw_message_reply(message, err, "n");
}

static mw_status open_other(void *state, mw_message *message, mw_error *err) {
    vault *self = state;
    mw_buffer_destroy(self->held);
    MW_TRY(mw_buffer_open(self->client, mw_message_get_argument(message), &self->held, err));
    return mw_message_reply(message, err, "s", mw_buffer_get_transport(self->held));
}

/* Reads the held buffer, or with a seed writes that pattern, in three transfers at once. */
static mw_status move(void *state, mw_message *message, mw_error *err) {
    vault *self = state;
    int offset, size, seed = 0;
    MW_TRY(mw_message_read(message, err, "{offset: i, size: i, seed?: i}", &offset, &size, &seed));
    uint8_t *memory = self->memory = allocate(self, (size_t)size);
    size_t cuts[] = {0, (size_t)size / 7, (size_t)size / 7, (size_t)size};
    mw_future *parts[3];
    fill(self, memory, (size_t)size, seed);
    for (size_t i = 0; i < 3; i++) {
        size_t at = cuts[i], length = cuts[i + 1] - at;
        parts[i] = seed ? mw_buffer_write(self->held, (size_t)offset + at, memory + at, length)
                        : mw_buffer_read(self->held, (size_t)offset + at, memory + at, length);
    }
    mw_status status = mw_await(mw_future_all(parts, 3), err);
    for (size_t i = 0; i < 3; i++)
        mw_future_destroy(parts[i]);
    MW_TRY(status);
    return reply_with_sum(self, message, memory, (size_t)size, err);
}

/* Replies with how many of the proc's mappings of buffers can be made writable. */
static mw_status count_writable(void *state, mw_message *message, mw_error *err) {
    (void)state;
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return MW_FAIL(err, MW_IO_ERROR, "cannot list the mappings");
    for (void *start; fgets(line, sizeof line, maps);)
        if (strstr(line, "milkweed-buffer") && sscanf(line, "%p", &start) == 1)
            count += mprotect(start, 1, PROT_READ | PROT_WRITE) == 0;
    fclose(maps);
    return mw_message_reply(message, err, "i", count);
}

static mw_status hold(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *path;
    char byte;
    MW_TRY(mw_message_read(message, err, "s", &path));
    int gate = open(path, O_RDONLY | O_CLOEXEC);
    return gate >= 0 && read(gate, &byte, 1) >= 0 && close(gate) == 0 ? MW_OK : MW_IO_ERROR;
}

static mw_status quit(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)message;
    (void)err;
    _exit(3);
}

/* Its argument is the name of the CUDA runtime. */
static mw_status init(void *state, mw_message *message, mw_error *err) {
    vault *self = state;
    const char *name;
    self->client = mw_message_get_client(message);
    if (mw_actor_device(mw_message_get_actor(message)) == MW_CPU)
        return MW_OK;
    MW_TRY(mw_message_read(message, err, "s", &name));
    void *runtime = dlopen(name, RTLD_NOW);
    if (!runtime)
        return MW_FAIL(err, MW_NOT_FOUND, "%s", dlerror());
    *(void **)&self->allocate = dlsym(runtime, "cudaMalloc");
    *(void **)&self->copy = dlsym(runtime, "cudaMemcpy");
    return MW_OK;
}

static void cleanup(void *state) {
    mw_buffer_destroy(((vault *)state)->held);
    mw_buffer_destroy(((vault *)state)->own);
}

#define ANY(function) MW_ENDPOINT(function, "", "")
static const mw_endpoint endpoints[] = {
    ANY(offer), ANY(sum_own), ANY(withdraw), MW_ENDPOINT(open_other, "B", ""),
    ANY(move),  ANY(hold),    ANY(quit),     ANY(count_writable),
    {0}};
static const mw_class vault_class = {"vault", sizeof(vault), init, cleanup, .endpoints = endpoints};

MW_MODULE(&vault_class);
