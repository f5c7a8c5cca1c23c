#include "server/daemon/bounds.h"

#include <ctype.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BOUND_MAX 1000000

mw_bounds mw_daemon_bounds = {.connections = 16384,
                              .connections_per_address = 1024,
                              .streams = 16384,
                              .streams_per_tenant = 2048,
                              .streams_per_user = 512,
                              .handshake_seconds = 10,
                              .idle_seconds = 120};

static const struct {
    const char *name;
    size_t offset;
} table[] = {
    {"connections", offsetof(mw_bounds, connections)},
    {"connections-per-address", offsetof(mw_bounds, connections_per_address)},
    {"streams", offsetof(mw_bounds, streams)},
    {"streams-per-tenant", offsetof(mw_bounds, streams_per_tenant)},
    {"streams-per-user", offsetof(mw_bounds, streams_per_user)},
    {"handshake-seconds", offsetof(mw_bounds, handshake_seconds)},
    {"idle-seconds", offsetof(mw_bounds, idle_seconds)},
};

static mw_status read_bound(const char *name, const char *text, unsigned *bound, mw_error *err) {
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < 1 || value > BOUND_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is a whole number from 1 to %d, not \"%.40s\"",
                       name, BOUND_MAX, text);
    *bound = (unsigned)value;
    return MW_OK;
}

mw_status mw_bounds_set(mw_bounds *bounds, const char *setting, mw_error *err) {
    char names[256] = "";
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        size_t length = strlen(table[i].name);
        if (strncmp(setting, table[i].name, length) == 0 && setting[length] == '=')
            return read_bound(table[i].name, setting + length + 1,
                              (unsigned *)((char *)bounds + table[i].offset), err);
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "", table[i].name);
    }
    return MW_FAIL(err, MW_INVALID_ARGUMENT, "\"%.80s\" is not NAME=N with one of the names %s",
                   setting, names);
}
