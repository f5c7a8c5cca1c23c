#include "tests/sim/descriptors.h"

#include "server/agent/descriptors.h"
#include "server/channel/control.h"
#include "tests/sim/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum {
    FIRST = 1 << 24, /* above any real one */
    MOST = 1024
};

typedef struct datagram {
    struct datagram *prev, *next;
    int fds[MW_FD_COUNT];
    size_t fd_count, size;
    char bytes[];
} datagram;

typedef struct descriptor {
    void *object;
    void (*destroy)(void *object);
    struct descriptor *peer; /* NULL once nothing can be sent */
    datagram *packets;
    unsigned copies;
    bool input_over, rung;
    sim_party watch;
    mw_loop *loop;
    mw_task *task;
} descriptor;

static descriptor table[MOST];

static descriptor *find(int fd) {
    CHECK(fd >= FIRST && fd < FIRST + MOST && table[fd - FIRST].copies, "%d is not open", fd);
    return &table[fd - FIRST];
}

int sim_descriptor_create(void *object, void (*destroy)(void *object)) {
    int index = 0;
    while (index < MOST && table[index].copies)
        index++;
    CHECK(index < MOST, "too many descriptors are open");
    table[index] = (descriptor){.copies = 1, .object = object, .destroy = destroy};
    return FIRST + index;
}

int sim_descriptor_copy(int fd) {
    find(fd)->copies++;
    return fd;
}

void *sim_descriptor_get_object(int fd) {
    return find(fd)->object;
}

void sim_descriptor_ring(int fd) {
    find(fd)->rung = true;
}

bool sim_descriptor_is_readable(int fd) {
    return find(fd)->packets || find(fd)->input_over;
}

void sim_descriptors_check_closed(void) {
    for (size_t i = 0; i < MOST; i++)
        CHECK(!table[i].copies, "a descriptor has been left open");
}

static int64_t watch_due(void *self) {
    return ((descriptor *)self)->rung ? 0 : MW_NEVER;
}

static void wake_watcher(void *context) {
    descriptor *self = context;
    self->rung = false;
    mw_loop_defer(self->loop, self->task);
    mw_loop_end_turn(self->loop);
}

mw_status mw_loop_watch(mw_loop *loop, int fd, mw_task *task, mw_error *err) {
    descriptor *self = find(fd);
    (void)err;
    self->loop = loop;
    self->task = task;
    self->watch = (sim_party){.due = watch_due, .act = wake_watcher, .context = self};
    sim_join(&self->watch);
    return MW_OK;
}

void mw_loop_unwatch(mw_loop *loop, int fd, mw_task *task) {
    descriptor *self = find(fd);
    (void)loop;
    if (self->task)
        sim_leave(&self->watch);
    self->task = NULL;
    mw_task_cancel(task);
}

WRAPPER(socketpair);
int __wrap_socketpair(int domain, int type, int protocol, int ends[2]) {
    (void)domain;
    (void)type;
    (void)protocol;
    ends[0] = sim_descriptor_create(NULL, NULL);
    ends[1] = sim_descriptor_create(NULL, NULL);
    find(ends[0])->peer = find(ends[1]);
    find(ends[1])->peer = find(ends[0]);
    return 0;
}

WRAPPER(shutdown);
int __wrap_shutdown(int fd, int how) {
    descriptor *self = find(fd);
    if (self->peer)
        self->peer->input_over = self->peer->rung = true;
    self->input_over |= how == SHUT_RDWR;
    return 0;
}

ssize_t mw_packet_send(int socket, const void *packet, size_t size, const int *fds, size_t fd_count,
                       int flags) {
    descriptor *peer = find(socket)->peer;
    (void)flags;
    if (!peer || peer->input_over) {
        errno = EPIPE;
        return -1;
    }
    datagram *sent = sim_allocate(sizeof *sent + size);
    memcpy(sent->bytes, packet, sent->size = size);
    for (; sent->fd_count < fd_count; sent->fd_count++)
        sent->fds[sent->fd_count] = sim_descriptor_copy(fds[sent->fd_count]);
    DL_APPEND(peer->packets, sent);
    peer->rung = true;
    return (ssize_t)size;
}

ssize_t mw_packet_receive(int socket, void *packet, size_t size, int *fds, size_t fd_count,
                          int flags) {
    descriptor *self = find(socket);
    datagram *first = self->packets;
    (void)flags;
    for (size_t i = 0; i < fd_count; i++)
        fds[i] = first && i < first->fd_count ? first->fds[i] : -1;
    if (!first) {
        errno = EAGAIN;
        return self->input_over ? 0 : -1;
    }
    DL_DELETE(self->packets, first);
    for (size_t i = fd_count; i < first->fd_count; i++)
        close(first->fds[i]);
    size = MIN(size, first->size);
    memcpy(packet, first->bytes, size);
    free(first);
    return (ssize_t)size;
}

WRAPPER(close);
int __wrap_close(int fd) {
    if (fd < FIRST)
        return __real_close(fd);
    descriptor *self = find(fd);
    if (self->copies == 1) {
        CHECK(!self->task, "a descriptor is closed while it is watched");
        while (self->packets)
            mw_packet_receive(fd, &(char){0}, 0, NULL, 0, 0);
        __wrap_shutdown(fd, SHUT_RDWR);
        if (self->peer)
            self->peer->peer = NULL;
        if (self->destroy)
            self->destroy(self->object);
    }
    self->copies--;
    return 0;
}

ssize_t mw_descriptor_receive(int socket, void *packet, size_t size, int *fd) {
    return mw_packet_receive(socket, packet, size, fd, 1, 0);
}

void mw_descriptor_discard(int fd) {
    if (fd >= 0)
        close(fd);
}

bool mw_descriptor_is_memory(int fd) {
    (void)fd;
    return false;
}

WRAPPER(memfd_create);
int __wrap_memfd_create(const char *name, unsigned flags) {
    (void)name;
    (void)flags;
    return sim_descriptor_create(NULL, NULL);
}

WRAPPER(fcntl);
int __wrap_fcntl(int fd, int command, ...) {
    CHECK(find(fd) && command == F_ADD_SEALS, "fcntl is simulated only for seals");
    return 0;
}

/* These two are how the agent knows a proc's socket for one of a pair. */
int __wrap_getpeername(int fd, struct sockaddr *address, socklen_t *size);
int __wrap_getpeername(int fd, struct sockaddr *address, socklen_t *size) {
    (void)fd;
    address->sa_family = AF_UNIX;
    *size = sizeof address->sa_family;
    return 0;
}

WRAPPER(getsockopt);
int __wrap_getsockopt(int fd, int level, int option, void *value, socklen_t *size) {
    CHECK(find(fd) && level == SOL_SOCKET && option == SO_TYPE && *size == sizeof(int),
          "getsockopt is simulated only for a socket's type");
    *(int *)value = SOCK_SEQPACKET;
    return 0;
}
