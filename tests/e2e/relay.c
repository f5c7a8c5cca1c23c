#include "relay.h"

#include "tests/expect.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PAIRS = 8
};

/* Each direction has a buffer, so that neither can block the other. */
typedef struct flow {
    size_t start, end;
    char bytes[65536];
} flow;

typedef struct pair {
    int sockets[2]; /* the client's and the service's; -1 if the pair is free */
    flow flows[2];  /* from each */
    size_t passed, fate;
    atomic_bool lossy;
} pair;

struct relay {
    int listener;
    struct sockaddr_in target;
    char address[32];
    pthread_t thread;
    atomic_size_t most;
    atomic_bool down, ending;
    atomic_uint cuts;
    unsigned short random[3];
    int abandoned; /* a socket to the service that has not been told of its cut */
    pair pairs[PAIRS];
};

static void cut(relay *self, pair *p, bool silently) {
    close(p->sockets[0]);
    close(silently ? self->abandoned : p->sockets[1]);
    self->abandoned = silently ? p->sockets[1] : self->abandoned;
    p->sockets[0] = p->sockets[1] = -1;
}

static void admit(relay *self) {
    int sockets[] = {accept4(self->listener, NULL, NULL, SOCK_CLOEXEC),
                     socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    pair *p = self->pairs;
    while (p < self->pairs + PAIRS && p->sockets[0] >= 0)
        p++;
    bool open =
        !self->down && p < self->pairs + PAIRS &&
        connect(sockets[1], (const struct sockaddr *)&self->target, sizeof self->target) == 0;
    for (int side = 0; side < 2; side++) {
        if (!open) {
            close(sockets[side]);
            continue;
        }
        setsockopt(sockets[side], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        p->sockets[side] = sockets[side];
        p->flows[side].start = p->flows[side].end = p->passed = 0;
        p->lossy = false;
        p->fate = (size_t)nrand48(self->random);
    }
}

/* False if the connection has ended. */
static bool pass(pair *p, int side, bool readable) {
    flow *f = &p->flows[side];
    if (f->start == f->end && readable) {
        ssize_t got = recv(p->sockets[side], f->bytes, sizeof f->bytes, MSG_DONTWAIT);
        if (got <= 0)
            return false;
        f->start = 0;
        f->end = side && p->lossy ? 0 : (size_t)got;
    }
    ssize_t put = f->start < f->end ? send(p->sockets[!side], f->bytes + f->start,
                                           f->end - f->start, MSG_DONTWAIT | MSG_NOSIGNAL)
                                    : 0;
    f->start += put > 0 ? (size_t)put : 0;
    p->passed += put > 0 ? (size_t)put : 0;
    return true;
}

static void serve(relay *self, pair *p, const struct pollfd fds[2]) {
    size_t most = self->most;
    bool doomed = most && p->passed > p->fate % most;
    self->cuts += doomed;
    if (doomed || self->down || !pass(p, 0, fds[0].revents & ~POLLOUT) ||
        !pass(p, 1, fds[1].revents & ~POLLOUT))
        cut(self, p, doomed && p->fate / most % 2);
}

static void *run(void *context) {
    relay *self = context;
    struct pollfd fds[2 * PAIRS + 1] = {[2 * PAIRS] = {self->listener, POLLIN, 0}};
    while (!self->ending) {
        for (size_t i = 0; i < (size_t)2 * PAIRS; i++) {
            const pair *p = &self->pairs[i / 2];
            const flow *own = &p->flows[i % 2], *other = &p->flows[1 - i % 2];
            fds[i] = (struct pollfd){p->sockets[i % 2],
                                     (short)((own->start == own->end ? POLLIN : 0) |
                                             (other->start < other->end ? POLLOUT : 0)),
                                     0};
        }
        poll(fds, sizeof fds / sizeof *fds, 5);
        for (size_t i = 0; i < PAIRS; i++)
            if (self->pairs[i].sockets[0] >= 0)
                serve(self, &self->pairs[i], &fds[2 * i]);
        if (fds[(size_t)2 * PAIRS].revents)
            admit(self);
    }
    return NULL;
}

relay *relay_create(const char *target, uint64_t seed) {
    relay *self = calloc(1, sizeof *self);
    struct sockaddr_in own = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    REQUIRE(self && strchr(target, ':'));
    self->target = own;
    self->target.sin_port = htons((uint16_t)strtol(strchr(target, ':') + 1, NULL, 10));
    memcpy(self->random, &seed, sizeof self->random);
    self->abandoned = -1;
    for (size_t i = 0; i < PAIRS; i++)
        self->pairs[i].sockets[0] = self->pairs[i].sockets[1] = -1;
    self->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(self->listener, (struct sockaddr *)&own, sizeof own) == 0 &&
            listen(self->listener, PAIRS) == 0);
    REQUIRE(getsockname(self->listener, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0);
    snprintf(self->address, sizeof self->address, "127.0.0.1:%u", ntohs(own.sin_port));
    REQUIRE(pthread_create(&self->thread, NULL, run, self) == 0);
    return self;
}

void relay_destroy(relay *self) {
    self->ending = true;
    pthread_join(self->thread, NULL);
    for (size_t i = 0; i < PAIRS; i++)
        if (self->pairs[i].sockets[0] >= 0)
            cut(self, &self->pairs[i], false);
    close(self->abandoned);
    close(self->listener);
    free(self);
}

const char *relay_get_address(const relay *self) {
    return self->address;
}

void relay_cut_at_random(relay *self, size_t most) {
    self->most = most;
}

void relay_set_down(relay *self, bool down) {
    self->down = down;
}

unsigned relay_count_cuts(const relay *self) {
    return self->cuts;
}

void relay_lose_responses(relay *self) {
    for (size_t i = 0; i < PAIRS; i++)
        self->pairs[i].lossy = true;
}
