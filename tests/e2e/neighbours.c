/* The class "neighbour". One keeps a secret in several places, and another, of a second tenant,
 * looks for it there. A probe replies with what it got, or with the name of its errno. */
#include <milkweed/actor.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    SECRET_MAX = 64
};

typedef struct neighbour {
    char secret[SECRET_MAX];
    char shared[PATH_MAX];
} neighbour;

static bool put(int fd, const char *secret) {
    return fd >= 0 && write(fd, secret, strlen(secret)) > 0;
}

/* The segment goes when the proc does. */
static int make_segment(const char *secret) {
    int segment = shmget(IPC_PRIVATE, SECRET_MAX, IPC_CREAT | 0666);
    char *memory = shmat(segment, NULL, 0);
    if (segment < 0 || (intptr_t)memory == -1 || shmctl(segment, IPC_RMID, NULL) != 0)
        return -1;
    memcpy(memory, secret, SECRET_MAX);
    return segment;
}

/* Every place is open to all users, so that only a namespace protects it. */
static mw_status hide(void *state, mw_message *message, mw_error *err) {
    neighbour *self = state;
    const char *secret;
    char folder[PATH_MAX];
    MW_TRY(mw_message_read(message, err, "s", &secret));
    snprintf(self->secret, sizeof self->secret, "%s", secret);
    snprintf(self->shared, sizeof self->shared, "/dev/shm/milkweed-test-%s", self->secret);
    int memory_file = memfd_create("secret", MFD_CLOEXEC);
    int segment = make_segment(self->secret);
    if (!put(memory_file, secret) || segment < 0 || !getcwd(folder, sizeof folder) ||
        !put(open("secret", O_WRONLY | O_CREAT | O_CLOEXEC, 0644), secret) ||
        !put(open(self->shared, O_WRONLY | O_CREAT | O_CLOEXEC, 0644), secret))
        return MW_FAIL(err, MW_IO_ERROR, "cannot hide the secret: %s", strerror(errno));
    return mw_message_reply(message, err, "{address: I, fd: i, segment: i, folder: s, shared: s}",
                            (int64_t)(intptr_t)self->secret, memory_file, segment, folder,
                            self->shared);
}

static mw_status answer(mw_message *message, bool done, const char *got, mw_error *err) {
    return mw_message_reply(message, err, "s", done ? got : strerrorname_np(errno));
}

static mw_status read_file(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *path;
    char line[SECRET_MAX] = "";
    MW_TRY(mw_message_read(message, err, "s", &path));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool done = fd >= 0 && read(fd, line, sizeof line - 1) >= 0 && close(fd) == 0;
    line[strcspn(line, "\n")] = '\0';
    return answer(message, done, line, err);
}

static mw_status read_memory(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int process;
    int64_t address;
    char got[SECRET_MAX + 1] = "";
    MW_TRY(mw_message_read(message, err, "[i, I]", &process, &address));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec there = {(void *)(intptr_t)address, SECRET_MAX};
    ssize_t size = process_vm_readv(process, &(struct iovec){got, SECRET_MAX}, 1, &there, 1, 0);
    return answer(message, size >= 0, got, err);
}

static mw_status read_segment(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int segment;
    MW_TRY(mw_message_read(message, err, "i", &segment));
    const char *memory = shmat(segment, NULL, SHM_RDONLY);
    return answer(message, (intptr_t)memory != -1, memory, err);
}

/* Its target ignores the signal. */
static mw_status send_signal(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int process;
    MW_TRY(mw_message_read(message, err, "i", &process));
    errno = EINVAL;
    return answer(message, process > 0 && kill(process, SIGURG) == 0, "done", err);
}

/* With no flags it takes no rights, so only a filter refuses it. */
static mw_status unshare_nothing(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return answer(message, unshare(0) == 0, "done", err);
}

static mw_status make_socket(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int family;
    MW_TRY(mw_message_read(message, err, "i", &family));
    int fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return answer(message, fd >= 0 && close(fd) == 0, "done", err);
}

/* Takes so many MiB, and gives them back. */
static mw_status use_memory(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int mebibytes;
    MW_TRY(mw_message_read(message, err, "i", &mebibytes));
    size_t size = (size_t)mebibytes << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; memory != MAP_FAILED && at < size; at += 4096)
        memory[at] = 1;
    return answer(message, memory != MAP_FAILED && munmap(memory, size) == 0, "done", err);
}

/* Starts up to so many children, which stay, and replies with how many it got. */
static mw_status multiply(void *state, mw_message *message, mw_error *err) {
    (void)state;
    int most;
    int count = 0;
    MW_TRY(mw_message_read(message, err, "i", &most));
    for (pid_t child; count < most && (child = fork()) >= 0; count++)
        if (child == 0)
            _exit(pause());
    return mw_message_reply(message, err, "i", count);
}

static void cleanup(void *state) {
    const neighbour *self = state;
    if (*self->shared)
        unlink(self->shared);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(hide, "s", ""),
    MW_ENDPOINT(read_file, "s", ""),
    MW_ENDPOINT(read_memory, "[i, I]", ""),
    MW_ENDPOINT(read_segment, "i", ""),
    MW_ENDPOINT(send_signal, "i", ""),
    MW_ENDPOINT(unshare_nothing, "", ""),
    MW_ENDPOINT(make_socket, "i", ""),
    MW_ENDPOINT(use_memory, "i", ""),
    MW_ENDPOINT(multiply, "i", ""),
    {0},
};

static const mw_class neighbour_class = {.name = "neighbour",
                                         .state_size = sizeof(neighbour),
                                         .cleanup = cleanup,
                                         .endpoints = endpoints};

MW_MODULE(&neighbour_class);
