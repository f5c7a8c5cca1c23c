#include "server/proc/descriptors.h"

#include "api/clock.h"
#include "server/channel/control.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* One is on the socket before its taker asks, unless the agent could not pass it on. One that
 * nobody takes was for a dial that had been given up. */
enum {
    ARRIVAL_SECONDS = 2,
    KEPT_SECONDS = 60
};

typedef struct filed {
    mw_pipe_key key;
    int fd;
    int64_t expiry;
    struct filed *prev, *next;
} filed;

static int agent = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t arrived = PTHREAD_COND_INITIALIZER;
static filed *waiting;

void mw_descriptors_start(int socket) {
    agent = socket;
}

static int remove_one(filed *entry) {
    int fd = entry->fd;
    DL_DELETE(waiting, entry);
    free(entry);
    return fd;
}

void mw_descriptors_file(mw_pipe_key key, int fd) {
    filed *entry = malloc(sizeof *entry);
    if (!entry) {
        close(fd);
        return;
    }
    *entry = (filed){.key = key, .fd = fd, .expiry = mw_deadline(KEPT_SECONDS)};
    pthread_mutex_lock(&lock);
    while (waiting && waiting->expiry < mw_now())
        close(remove_one(waiting));
    DL_APPEND(waiting, entry);
    pthread_cond_broadcast(&arrived);
    pthread_mutex_unlock(&lock);
}

bool mw_descriptors_give(mw_pipe_key key, int fd) {
    return mw_packet_send(agent, &key, sizeof key, &fd, 1, MSG_DONTWAIT) == sizeof key;
}

static filed *find(mw_pipe_key key) {
    filed *entry = waiting;
    while (entry && memcmp(&entry->key, &key, sizeof key) != 0)
        entry = entry->next;
    return entry;
}

int mw_descriptors_take(mw_pipe_key key) {
    struct timespec until = mw_timespec(mw_deadline(ARRIVAL_SECONDS));
    filed *entry;
    pthread_mutex_lock(&lock);
    while (!(entry = find(key)) &&
           pthread_cond_clockwait(&arrived, &lock, CLOCK_MONOTONIC, &until) == 0)
        continue;
    int fd = entry ? remove_one(entry) : -1;
    pthread_mutex_unlock(&lock);
    return fd;
}
