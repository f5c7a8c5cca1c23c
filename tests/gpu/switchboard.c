#include "switchboard.h"

#include "api/clock.h"

#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

typedef struct envelope {
    uint64_t tag;
    size_t size;
} envelope;

typedef struct letter {
    struct letter *prev, *next;
    envelope head;
    _Alignas(max_align_t) uint8_t data[];
} letter;

typedef struct line {
    uint32_t size;
    uint32_t hosts[SWITCHBOARD_MAX];
    int sockets[SWITCHBOARD_MAX];
    pthread_t reader;
    pthread_key_t lent;
    pthread_mutex_t writing;
    size_t sent;

    pthread_mutex_t lock;
    pthread_cond_t news;
    letter *inbox[SWITCHBOARD_MAX];
    bool gone[SWITCHBOARD_MAX];
} line;

void switchboard_init(switchboard *board, const char *hosts) {
    board->size = (uint32_t)strlen(hosts);
    for (uint32_t rank = 0; rank < board->size; rank++) {
        board->hosts[rank] = (uint32_t)(hosts[rank] - '0');
        bool first = rank == 0 || hosts[rank] != hosts[rank - 1];
        board->memories[rank] = first ? memfd_create("host", 0) : dup(board->memories[rank - 1]);
        board->sockets[rank][rank] = -1;
        for (uint32_t other = 0; other < rank; other++) {
            int pair[2];
            if (board->memories[rank] < 0 || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0)
                err(EXIT_FAILURE, "switchboard");
            board->sockets[rank][other] = pair[0];
            board->sockets[other][rank] = pair[1];
        }
    }
}

static int take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

void switchboard_clear(switchboard *board) {
    for (uint32_t rank = 0; rank < board->size; rank++) {
        if (board->memories[rank] >= 0)
            close(take(&board->memories[rank]));
        for (uint32_t other = 0; other < board->size; other++)
            if (board->sockets[rank][other] >= 0)
                close(take(&board->sockets[rank][other]));
    }
}

static bool read_all(int fd, void *data, size_t size) {
    for (ssize_t got; size; size -= (size_t)got, data = (char *)data + got)
        if ((got = read(fd, data, size)) <= 0)
            return false;
    return true;
}

static bool write_all(int fd, const void *data, size_t size) {
    for (ssize_t put; size; size -= (size_t)put, data = (const char *)data + put)
        if ((put = send(fd, data, size, MSG_NOSIGNAL)) <= 0)
            return false;
    return true;
}

static letter *read_letter(int fd) {
    envelope head;
    if (!read_all(fd, &head, sizeof head))
        return NULL;
    letter *got = malloc(sizeof *got + head.size);
    if (!got)
        err(EXIT_FAILURE, "switchboard");
    got->head = head;
    if (read_all(fd, got->data, head.size))
        return got;
    free(got);
    return NULL;
}

static void deliver(line *self, uint32_t rank, letter *got) {
    pthread_mutex_lock(&self->lock);
    if (got)
        DL_APPEND(self->inbox[rank], got);
    else
        self->gone[rank] = true;
    pthread_cond_broadcast(&self->news);
    pthread_mutex_unlock(&self->lock);
}

static void *read_sockets(void *opaque) {
    line *self = opaque;
    struct pollfd fds[SWITCHBOARD_MAX] = {0};
    for (uint32_t rank = 0; rank < self->size; rank++)
        fds[rank] = (struct pollfd){.fd = self->sockets[rank], .events = POLLIN};
    for (uint32_t open = self->size - 1; open > 0;) {
        if (poll(fds, self->size, -1) < 0)
            continue;
        for (uint32_t rank = 0; rank < self->size; rank++) {
            if (!fds[rank].revents)
                continue;
            letter *got = read_letter(fds[rank].fd);
            if (!got) {
                fds[rank].fd = -1;
                open--;
            }
            deliver(self, rank, got);
        }
    }
    return NULL;
}

static mw_status fail_gone(uint32_t rank, mw_error *error) {
    return MW_FAIL(error, MW_COLLECTIVE_FAILED, "rank %u is gone", rank);
}

static mw_status post(void *opaque, uint32_t rank, uint64_t tag, mw_bytes data, mw_error *error) {
    line *self = opaque;
    envelope head = {tag, data.size};
    pthread_mutex_lock(&self->writing);
    self->sent += data.size;
    bool sent = write_all(self->sockets[rank], &head, sizeof head) &&
                write_all(self->sockets[rank], data.data, data.size);
    pthread_mutex_unlock(&self->writing);
    return sent ? MW_OK : fail_gone(rank, error);
}

static bool is_gone(const line *self, uint32_t rank) {
    return rank != MW_LINK_ANY_RANK && self->gone[rank];
}

static letter *take_letter(line *self, uint32_t rank, uint64_t tag) {
    letter *found = NULL;
    for (uint32_t from = 0; !found && from < self->size; from++) {
        if (rank == from || rank == MW_LINK_ANY_RANK)
            DL_SEARCH_SCALAR(self->inbox[from], found, head.tag, tag);
        if (found)
            DL_DELETE(self->inbox[from], found);
    }
    return found;
}

static mw_status receive(void *opaque, uint32_t rank, uint64_t tag, int timeout_ms, mw_bytes *data,
                         mw_error *error) {
    line *self = opaque;
    struct timespec deadline = mw_timespec(mw_deadline(timeout_ms / 1000.0));
    letter *got;
    free(pthread_getspecific(self->lent));
    pthread_mutex_lock(&self->lock);
    while (!(got = take_letter(self, rank, tag)) && !is_gone(self, rank) &&
           pthread_cond_clockwait(&self->news, &self->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool gone = is_gone(self, rank);
    pthread_mutex_unlock(&self->lock);
    pthread_setspecific(self->lent, got);
    if (!got)
        return gone ? fail_gone(rank, error) : MW_FAIL(error, MW_TIMEOUT, "nothing came");
    *data = (mw_bytes){got->data, got->head.size};
    return MW_OK;
}

static mw_status check_peer(void *opaque, uint32_t rank, mw_error *error) {
    line *self = opaque;
    pthread_mutex_lock(&self->lock);
    bool gone = self->gone[rank];
    pthread_mutex_unlock(&self->lock);
    return gone ? fail_gone(rank, error) : MW_OK;
}

static uint32_t host_of(void *self, uint32_t rank) {
    return ((line *)self)->hosts[rank];
}

mw_links switchboard_take(switchboard *board, uint32_t rank) {
    line *self = calloc(1, sizeof *self);
    if (!self)
        err(EXIT_FAILURE, "switchboard");
    self->size = board->size;
    for (uint32_t other = 0; other < board->size; other++) {
        self->hosts[other] = board->hosts[other];
        self->sockets[other] = take(&board->sockets[rank][other]);
    }
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->writing, NULL);
    pthread_key_create(&self->lent, free);
    pthread_cond_init(&self->news, NULL);
    if (pthread_create(&self->reader, NULL, read_sockets, self) != 0)
        errx(EXIT_FAILURE, "switchboard: cannot start a thread");
    return (mw_links){self, post, receive, check_peer, host_of, take(&board->memories[rank])};
}

void switchboard_hang_up(const mw_links *links) {
    line *self = links->context;
    for (uint32_t rank = 0; rank < self->size; rank++)
        if (self->sockets[rank] >= 0)
            shutdown(self->sockets[rank], SHUT_RDWR);
    pthread_join(self->reader, NULL);
    for (uint32_t rank = 0; rank < self->size; rank++) {
        for (letter *next; self->inbox[rank]; self->inbox[rank] = next) {
            next = self->inbox[rank]->next;
            free(self->inbox[rank]);
        }
        if (self->sockets[rank] >= 0)
            close(self->sockets[rank]);
    }
    close(links->shared_fd);
    pthread_cond_destroy(&self->news);
    pthread_mutex_destroy(&self->lock);
    free(pthread_getspecific(self->lent));
    pthread_setspecific(self->lent, NULL);
    free(self);
}

size_t switchboard_sent(const mw_links *links) {
    return ((line *)links->context)->sent;
}
