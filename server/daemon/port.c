#include "server/daemon/port.h"

#include "api/status.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns an errno. */
static int try_bind(const struct addrinfo *place) {
    int on = 1;
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                 bind(fd, place->ai_addr, place->ai_addrlen) == 0;
    int failure = bound ? 0 : errno;
    if (fd >= 0)
        close(fd);
    return failure;
}

mw_status mw_port_check_free(const mw_address *address, mw_error *err) {
    char text[MW_ADDRESS_MAX];
    struct addrinfo *places;
    int unresolved = mw_address_resolve(address, &places);
    if (unresolved)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "cannot listen on %s: %s",
                       mw_address_format(address, text), gai_strerror(unresolved));
    /* One address of a name is enough, unless somebody else serves the port on another. */
    int failure = EADDRNOTAVAIL;
    for (const struct addrinfo *place = places; place && failure != EADDRINUSE;
         place = place->ai_next) {
        int result = try_bind(place);
        failure = failure || result == EADDRINUSE ? result : 0;
    }
    freeaddrinfo(places);
    mw_address_format(address, text);
    errno = failure;
    return failure ? MW_FAIL_ERRNO(err, "cannot listen on %s", text) : MW_OK;
}
