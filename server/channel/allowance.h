/* How much procs may print. A launcher keeps each of its procs to an allowance, and the agent,
 * which does not trust it, keeps the launcher to a larger one. */
#ifndef MW_SERVER_CHANNEL_ALLOWANCE_H
#define MW_SERVER_CHANNEL_ALLOWANCE_H

#include "api/vector.h"

/* A line costs its bytes and this. */
#define MW_LINE_COST 64

/* What a proc's newest lines may cost that are kept although it has no credit, and the debt up to
 * which a flush sends them. */
#define MW_TAIL_COST INT64_C(16384)
#define MW_FLUSH_DEBT (4 * MW_TAIL_COST)

typedef struct mw_allowance {
    int64_t credit; /* may be negative */
    int64_t most, per_second;
    int64_t refilled;
} mw_allowance;

/* `procs` is how many the launcher has. */
mw_allowance mw_allowance_of_proc(uint32_t procs, int64_t now);
mw_allowance mw_allowance_of_launcher(uint32_t procs, int64_t now);

/* Credit comes in steps of a second, so that a flood has few gaps to report. */
int64_t mw_allowance_refill(mw_allowance *allowance, int64_t now);

int64_t mw_lines_cost(mw_bytes lines);

#endif
