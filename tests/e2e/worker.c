/* The module of the tests of set-up, code sync and logs. It is built twice, with two VERSIONs. */
#include <milkweed/actor_client.h>

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int count_threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *task; tasks && (task = readdir(tasks));)
        count += *task->d_name != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

/* Leaves what it saw in a variable. */
static mw_status note(const mw_proc_info *proc, mw_error *err) {
    static int runs;
    char shape[MW_SHAPE_TEXT_MAX];
    char seen[512];
    const char *colour = getenv("COLOUR");
    snprintf(seen, sizeof seen, "run %d: %u of %s, %u of %u here, %d thread, %s, %s", ++runs,
             proc->rank, mw_shape_format(proc->shape, shape), proc->local_rank, proc->local_count,
             count_threads(), colour ? colour : "no colour",
             access("marker", F_OK) == 0 ? "marker" : "no marker");
    return setenv("NOTE", seen, 1) == 0 ? MW_OK : MW_FAIL(err, MW_NO_MEMORY, "cannot set NOTE");
}

static mw_status refuse(const mw_proc_info *proc, mw_error *err) {
    if (proc->rank + 1 < mw_shape_count(proc->shape))
        return MW_OK;
    printf("about to refuse");
    return MW_FAIL(err, MW_IO_ERROR, "no licence for rank %u", proc->rank);
}

static mw_status fall(const mw_proc_info *proc, mw_error *err) {
    (void)proc;
    (void)err;
    return raise(SIGTERM) ? MW_INTERNAL : MW_OK;
}

static mw_status hang(const mw_proc_info *proc, mw_error *err) {
    (void)proc;
    (void)err;
    puts("hanging");
    return pause() ? MW_INTERNAL : MW_OK;
}

MW_SETUP(note);
MW_NAMED_SETUP(refuse);
MW_NAMED_SETUP(fall);
MW_NAMED_SETUP(hang);

/* Replies with what the command prints. */
static mw_status shell(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *command;
    char printed[4096];
    MW_TRY(mw_message_read(message, err, "s", &command));
    FILE *pipe = popen(command, "re"); /* NOLINT(cert-env33-c): the test's own */
    if (!pipe)
        return MW_FAIL(err, MW_IO_ERROR, "cannot run %s", command);
    printed[fread(printed, 1, sizeof printed - 1, pipe)] = '\0';
    if (pclose(pipe) != 0)
        return MW_FAIL(err, MW_HANDLER_ERROR, "%s failed after printing: %s", command, printed);
    return mw_message_reply(message, err, "s", printed);
}

static mw_status say(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const void *bytes;
    size_t size;
    MW_TRY(mw_message_read(message, err, "b", &bytes, &size));
    fwrite(bytes, 1, size, stdout);
    return MW_OK;
}

static mw_status chat(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)err;
    printf("I am %u\n", mw_actor_rank(mw_message_get_actor(message)));
    fputs("so say we all\n", stderr);
    return MW_OK;
}

/* Prints the numbers below its argument. */
static mw_status flood(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int count;
    MW_TRY(mw_message_read(message, err, "i", &count));
    for (int number = 0; number < count && !mw_message_cancelled(message); number++)
        printf("%0100d\n", number);
    return MW_OK;
}

static mw_status die(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *words;
    MW_TRY(mw_message_read(message, err, "s", &words));
    printf("%s", words);
    return raise(SIGKILL) ? MW_INTERNAL : MW_OK;
}

/* Spawns a worker in a folder, and has it print a file. */
static mw_status delegate(void *state, mw_message *message, mw_error *err) {
    (void)state;
    mw_client *client = mw_actor_get_client(mw_message_get_actor(message));
    mw_spawn_options options = {.size = sizeof options, .name = "child"};
    mw_mesh *child;
    MW_TRY(mw_message_read(message, err, "[s, s]", &options.module, &options.workdir));
    MW_TRY(mw_await_mesh(mw_spawn(client, "", "worker", &options), &child, err));
    mw_status status = mw_await(mw_call(child, "shell", "s", "cat note >&2"), err);
    mw_mesh_destroy(child);
    return status == MW_OK ? mw_client_flush_logs(client, 60, err) : status;
}

static mw_status version(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "i", 100 * VERSION + ++*(int *)state);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(shell, "s", ""),  MW_ENDPOINT(say, "b", ""),
    MW_ENDPOINT(chat, "", ""),    MW_ENDPOINT(flood, "i", ""),
    MW_ENDPOINT(die, "s", ""),    MW_ENDPOINT(delegate, "[s, s]", ""),
    MW_ENDPOINT(version, "", ""), {0},
};

static const mw_class worker = {
    .name = "worker", .state_size = sizeof(int), .endpoints = endpoints};

MW_MODULE(&worker);
