/* Actor classes that the end-to-end tests upload. */
#include <milkweed/actor.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct tester {
    int64_t next[16]; /* the number that each lane must send next */
    int64_t bytes;
    char farewell[256];
} tester;

/* Counts that a lane's messages come once and in order. An error under a cast ends the actor. */
static mw_status step(void *state, mw_message *message, mw_error *err) {
    tester *self = state;
    int lane;
    int64_t number;
    const void *padding;
    size_t size = 0;
    MW_TRY(mw_message_read(message, err, "{lane: i, number: I, padding?: b}", &lane, &number,
                           &padding, &size));
    if (number != self->next[lane]++)
        return MW_FAIL(err, MW_HANDLER_ERROR, "lane %d got %lld out of turn", lane,
                       (long long)number);
    self->bytes += (int64_t)size;
    return mw_message_reply(message, err, "I", number);
}

static mw_status count(void *state, mw_message *message, mw_error *err) {
    const tester *self = state;
    int64_t total = 0;
    for (size_t lane = 0; lane < 16; lane++)
        total += self->next[lane];
    return mw_message_reply(message, err, "I", total);
}

static mw_status bytes(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "I", ((tester *)state)->bytes);
}

/* Blocks until the test has opened the named pipe and closed it. */
static mw_status wait_at(const char *path, mw_error *err) {
    char byte;
    int gate = open(path, O_RDONLY | O_CLOEXEC);
    if (gate < 0 || read(gate, &byte, 1) < 0)
        return MW_FAIL(err, MW_IO_ERROR, "cannot wait at %s", path);
    close(gate);
    return MW_OK;
}

static mw_status hold(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *path;
    MW_TRY(mw_message_read(message, err, "s", &path));
    return wait_at(path, err);
}

/* Replies with so many bytes, each of which is the actor's rank. */
static mw_status produce(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int64_t size;
    MW_TRY(mw_message_read(message, err, "I", &size));
    void *data = malloc((size_t)size + 1);
    if (!data)
        return MW_NO_MEMORY;
    memset(data, (int)mw_actor_rank(mw_message_get_actor(message)), (size_t)size);
    mw_status status = mw_message_reply(message, err, "b", data, (size_t)size);
    free(data);
    return status;
}

static mw_status fail_at(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int rank;
    MW_TRY(mw_message_read(message, err, "i", &rank));
    if ((int)mw_message_rank(message) == rank)
        return MW_FAIL(err, MW_HANDLER_ERROR, "rank %d says no", rank);
    return mw_message_reply(message, err, "i", 1);
}

static mw_status tell_rank(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return mw_message_reply(message, err, "i", (int)mw_actor_rank(mw_message_get_actor(message)));
}

static mw_status environment(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *name;
    MW_TRY(mw_message_read(message, err, "s", &name));
    const char *value = getenv(name);
    return mw_message_reply(message, err, value ? "s" : "n", value);
}

static mw_status quit(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int status;
    MW_TRY(mw_message_read(message, err, "i", &status));
    _exit(status);
}

static mw_status reply_twice(void *state, mw_message *message, mw_error *err) {
    (void)state;
    MW_TRY(mw_message_reply(message, err, "i", 1));
    return mw_message_reply(message, err, "i", 2);
}

/* Leaves a process behind in a session of its own, and replies with its id. */
static mw_status daemonise(void *state, mw_message *message, mw_error *err) {
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        setsid();
        execlp("sleep", "sleep", "300", (char *)NULL);
        _exit(127);
    }
    return mw_message_reply(message, err, "i", (int)child);
}

/* Overwrites its channel's memory, as a wild pointer might. */
static mw_status scribble(void *state, mw_message *message, mw_error *err) {
    (void)state;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "re");
    while (maps && fgets(line, sizeof line, maps)) {
        void *start;
        void *end;
        if (strstr(line, "milkweed-channel") && sscanf(line, "%p-%p", &start, &end) == 2)
            memset(start, 0x5a, (size_t)((char *)end - (char *)start));
    }
    if (maps)
        fclose(maps);
    /* Each of the proc's eventfds may be the bell. */
    for (int fd = 3; fd < 64; fd++) {
        char path[32];
        char target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "eventfd") &&
            write(fd, &(uint64_t){1}, sizeof(uint64_t)) < 0)
            return MW_IO_ERROR;
    }
    pause();
    return mw_message_reply(message, err, "n");
}

/* An init argument is the file to which cleanup writes the count, or a rank that must fail, or a
 * gate at which rank 1 waits while the others fail. */
static mw_status init(void *state, mw_message *message, mw_error *err) {
    tester *self = state;
    const char *path;
    int rank;
    if (mw_message_read(message, NULL, "{gate: s}", &path) == MW_OK)
        return mw_actor_rank(mw_message_get_actor(message)) == 1
                   ? wait_at(path, err)
                   : MW_FAIL(err, MW_HANDLER_ERROR, "not today");
    if (mw_message_read(message, NULL, "s", &path) == MW_OK)
        snprintf(self->farewell, sizeof self->farewell, "%s", path);
    if (mw_message_read(message, NULL, "i", &rank) == MW_OK &&
        (int)mw_actor_rank(mw_message_get_actor(message)) == rank)
        return MW_FAIL(err, MW_HANDLER_ERROR, "not today");
    return MW_OK;
}

static void cleanup(void *state) {
    const tester *self = state;
    FILE *file = *self->farewell ? fopen(self->farewell, "we") : NULL;
    if (!file)
        return;
    fprintf(file, "%lld", (long long)self->next[0]);
    fclose(file);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(step, "{lane: i, number: I, padding?: b}", ""),
    MW_ENDPOINT(count, "", ""),
    MW_ENDPOINT(bytes, "", ""),
    MW_ENDPOINT(hold, "s", ""),
    MW_ENDPOINT(produce, "I", ""),
    MW_ENDPOINT(fail_at, "i", ""),
    MW_ENDPOINT(environment, "s", ""),
    MW_ENDPOINT(quit, "i", ""),
    MW_ENDPOINT(reply_twice, "", ""),
    MW_ENDPOINT(daemonise, "", ""),
    MW_ENDPOINT(scribble, "", ""),
    {.name = "rank", .handler = tell_rank},
    {0},
};

static const mw_class tester_class = {"tester", sizeof(tester), init, cleanup,
                                      .endpoints = endpoints};
static const mw_class repetitive_class = {
    .name = "repetitive",
    .endpoints =
        (const mw_endpoint[]){MW_ENDPOINT(count, "", ""), MW_ENDPOINT(count, "", ""), {0}}};
static const mw_class garbled_class = {
    .name = "garbled", .endpoints = (const mw_endpoint[]){MW_ENDPOINT(count, "{a: q}", ""), {0}}};

MW_MODULE(&tester_class, &repetitive_class, &garbled_class);
