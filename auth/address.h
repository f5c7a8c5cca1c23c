/* Where a server is: HOST:PORT, with an IPv6 host in brackets. */
#ifndef MW_AUTH_ADDRESS_H
#define MW_AUTH_ADDRESS_H

#include <milkweed/status.h>
#include <stdbool.h>
#include <stdint.h>

#define MW_HOST_MAX 255
#define MW_ADDRESS_MAX (MW_HOST_MAX + 9)

typedef struct mw_address {
    char host[MW_HOST_MAX + 1]; /* without brackets */
    uint16_t port;
} mw_address;

/* Fails with MW_INVALID_ARGUMENT unless the text has a host, and a port from 1 to 65535. One to
 * listen on may also have the port 0. */
MW_CHECK mw_status mw_address_parse(mw_address *address, const char *text, mw_error *err);
MW_CHECK mw_status mw_address_parse_listening(mw_address *address, const char *text, mw_error *err);

char *mw_address_format(const mw_address *address, char text[MW_ADDRESS_MAX]);

/* Whether the host stands for every interface, or for loopback alone. */
bool mw_address_is_any(const mw_address *address);
bool mw_address_is_loopback(const mw_address *address);

/* getaddrinfo for TCP. */
struct addrinfo;
int mw_address_resolve(const mw_address *address, struct addrinfo **places);

#endif
