/* What one proc has printed and its launcher has not yet passed on. It does no I/O.
 *
 * Lines leave as the proc's allowance lets them. When too many wait, the oldest are dropped and
 * counted, so the last ones before a crash are always there. */
#ifndef MW_SERVER_PROC_TAP_H
#define MW_SERVER_PROC_TAP_H

#include "server/channel/allowance.h"

/* A longer line is broken, at the next boundary between characters. */
#define MW_LINE_MAX 4096

/* Its owner sets `allowance` and zeroes the rest, and in the end clears `text`. */
typedef struct mw_tap {
    mw_allowance allowance;
    mw_vector text;    /* whole lines, and then the unfinished one */
    size_t unfinished; /* its bytes */
    bool broken;   /* the last line ended with no newline, so one that comes next ends nothing */
    int64_t cost;  /* of the whole lines */
    uint64_t lost; /* lines before them */
} mw_tap;

void mw_tap_add(mw_tap *tap, mw_bytes printed, int64_t now);

/* Makes the unfinished line a whole one. */
void mw_tap_break(mw_tap *tap);

/* The next whole lines, of at most `room` bytes, while the credit is above `floor`. Taking them
 * also takes `lost`. */
mw_bytes mw_tap_peek(mw_tap *tap, size_t room, int64_t floor, int64_t now);
void mw_tap_take(mw_tap *tap, mw_bytes lines);

#endif
