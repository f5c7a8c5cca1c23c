/* Where a server is: HOST:PORT, with an IPv6 host in brackets. */
#ifndef MW_AUTH_ADDRESS_H
#define MW_AUTH_ADDRESS_H

#include <milkweed/status.h>

typedef struct mw_address {
    char host[256]; /* without brackets */
    char port[6];
} mw_address;

/* Fails with MW_INVALID_ARGUMENT unless the text has a host, and a port from 1 to 65535. */
MW_CHECK mw_status mw_address_parse(mw_address *address, const char *text, mw_error *err);

#endif
