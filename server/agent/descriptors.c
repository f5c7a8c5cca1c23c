#include "server/agent/descriptors.h"

#include "api/vector.h"
#include "server/channel/control.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CLOSERS_MAX = 64
};

/* A thread may be stuck in a close for good, so this outlives the agent. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mw_vector doomed;
static size_t closers;

static void *run_closer(void *unused) {
    pthread_mutex_lock(&lock);
    while (doomed.size) {
        int fd;
        doomed.size -= sizeof fd;
        memcpy(&fd, doomed.data + doomed.size, sizeof fd);
        pthread_mutex_unlock(&lock);
        close(fd);
        pthread_mutex_lock(&lock);
    }
    mw_vector_clear(&doomed);
    closers--;
    pthread_mutex_unlock(&lock);
    return unused;
}

void mw_descriptor_discard(int fd) {
    pthread_t thread;
    if (fd < 0)
        return;
    pthread_mutex_lock(&lock);
    mw_vector_append(&doomed, &fd, sizeof fd);
    bool queued = !doomed.failed;
    doomed.failed = false;
    if (closers < CLOSERS_MAX && pthread_create(&thread, NULL, run_closer, NULL) == 0) {
        pthread_detach(thread);
        closers++;
    }
    pthread_mutex_unlock(&lock);
    if (!queued)
        close(fd);
}

ssize_t mw_descriptor_receive(int socket, void *packet, size_t size, int *fd) {
    int fds[MW_PACKET_FDS_MAX];
    ssize_t received =
        mw_packet_receive(socket, packet, size, fds, MW_PACKET_FDS_MAX, MSG_DONTWAIT);
    *fd = received > 0 ? fds[0] : -1;
    for (size_t i = received > 0; i < MW_PACKET_FDS_MAX && fds[i] >= 0; i++)
        mw_descriptor_discard(fds[i]);
    return received;
}

bool mw_descriptor_is_memory(int fd) {
    int seals = fcntl(fd, F_GET_SEALS);
    return seals >= 0 && seals & F_SEAL_SHRINK;
}
