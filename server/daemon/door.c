/* The limits on connections. gRPC 1.51 has no setting or hook for them, and stops listening for
 * good if it runs out of descriptors. So the daemon defines accept4, which gRPC then calls in place
 * of the C library's, on any of its threads. */
#include "api/clock.h"
#include "api/vector.h"
#include "server/daemon/audit.h"
#include "server/daemon/bounds.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PRUNE_INTERVAL (MW_SECOND / 10)

/* Nobody says when one is closed. It has been if its descriptor is now another file's, or none. */
typedef struct connection {
    int fd, door;
    ino_t inode;
    struct in6_addr peer;
} connection;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mw_vector connections;
static int64_t prune_at;

typedef struct census {
    unsigned all, same_peer;
} census;

static bool is_open(const connection *known) {
    struct stat status;
    return fstat(known->fd, &status) == 0 && status.st_ino == known->inode;
}

/* Counts those that came by the newcomer's door, and forgets those that it finds closed. */
static census count(const connection *newcomer, bool prune) {
    connection *all = (connection *)connections.data;
    size_t kept = 0;
    census found = {0};
    for (size_t i = 0; i < connections.size / sizeof *all; i++) {
        if (all[i].fd == newcomer->fd || (prune && !is_open(&all[i])))
            continue;
        bool same_door = all[i].door == newcomer->door;
        found.all += same_door;
        found.same_peer += same_door && !memcmp(&all[i].peer, &newcomer->peer, sizeof all->peer);
        all[kept++] = all[i];
    }
    connections.size = kept * sizeof *all;
    return found;
}

static mw_status check(census found, mw_error *err) {
    struct rlimit files;
    unsigned most = mw_daemon_bounds.connections;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur / 4 < most)
        most = (unsigned)(files.rlim_cur / 4);
    if (found.same_peer >= mw_daemon_bounds.connections_per_address)
        return MW_FAIL(err, MW_NO_CAPACITY, "the address is at its limit of %u connections",
                       mw_daemon_bounds.connections_per_address);
    if (found.all >= most)
        return MW_FAIL(err, MW_NO_CAPACITY, "the port is at its limit of %u connections", most);
    return MW_OK;
}

static mw_status enter(const connection *newcomer, mw_error *err) {
    pthread_mutex_lock(&lock);
    mw_status status = check(count(newcomer, false), err);
    if (status != MW_OK && mw_now() >= prune_at) {
        status = check(count(newcomer, true), err);
        prune_at = status == MW_OK ? 0 : mw_now() + PRUNE_INTERVAL;
    }
    connections.failed = false;
    if (status == MW_OK)
        mw_vector_append(&connections, newcomer, sizeof *newcomer);
    pthread_mutex_unlock(&lock);
    return status;
}

static bool admit(int door, int fd) {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer = {0};
    struct stat status;
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0 || fstat(fd, &status) != 0)
        return false;
    int family = peer.any.sa_family;
    if (family != AF_INET && family != AF_INET6)
        return true;
    connection newcomer = {.fd = fd, .door = door, .inode = status.st_ino};
    if (family == AF_INET)
        memcpy(&newcomer.peer, &peer.v4.sin_addr, sizeof peer.v4.sin_addr);
    else
        newcomer.peer = peer.v6.sin6_addr;
    mw_error err;
    if (enter(&newcomer, &err) == MW_OK)
        return true;
    mw_identity stranger = {0};
    inet_ntop(family, &newcomer.peer, stranger.address, sizeof stranger.address);
    mw_audit_refusal(&stranger, "Connect", &err);
    return false;
}

/* The label is its name to the linker. */
__attribute__((visibility("default"))) int
mw_door_accept(int door, struct sockaddr *address, socklen_t *size, int flags) __asm__("accept4");

int mw_door_accept(int door, struct sockaddr *address, socklen_t *size, int flags) {
    for (;;) {
        int fd = (int)syscall(SYS_accept4, door, address, size, flags);
        if (fd < 0 || admit(door, fd))
            return fd;
        close(fd);
    }
}
