#include "auth/address.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_port(const char *text) {
    size_t digits = strspn(text, "0123456789");
    long port = digits <= 5 && !text[digits] ? strtol(text, NULL, 10) : 0;
    return port >= 1 && port <= 65535;
}

mw_status mw_address_parse(mw_address *address, const char *text, mw_error *err) {
    bool bracketed = *text == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "] /" : ": /");
    const char *separator = bracketed ? "]:" : ":";
    if (length == 0 || length >= sizeof address->host ||
        strncmp(host + length, separator, strlen(separator)) != 0 ||
        !is_port(host + length + strlen(separator)))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the address \"%.300s\" is not HOST:PORT", text);
    snprintf(address->host, sizeof address->host, "%.*s", (int)length, host);
    snprintf(address->port, sizeof address->port, "%s", host + length + strlen(separator));
    return MW_OK;
}
