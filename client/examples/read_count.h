/* An option that is a count. */
#ifndef EXAMPLES_READ_COUNT_H
#define EXAMPLES_READ_COUNT_H

#include <argp.h>
#include <limits.h>
#include <stdlib.h>

static inline int read_count(const char *text, struct argp_state *state) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count >= INT_MAX)
        argp_error(state, "\"%s\" is not a count from 1 up", text);
    return (int)count;
}

#endif
