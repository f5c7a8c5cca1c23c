#include "server/channel/allowance.h"

#include "api/clock.h"
#include "api/limits.h"

#include <sys/param.h>

mw_allowance mw_allowance_of_proc(uint32_t procs, int64_t now) {
    int64_t most = (int64_t)MIN(MW_MIB, 4 * MW_MIB / procs);
    return (mw_allowance){most, most, (int64_t)MIN(128 * MW_KIB, MW_MIB / procs), now};
}

mw_allowance mw_allowance_of_launcher(uint32_t procs, int64_t now) {
    mw_allowance one = mw_allowance_of_proc(procs, now);
    int64_t most = 2 * (one.most + 2 * MW_FLUSH_DEBT) * procs;
    return (mw_allowance){most, most, 2 * one.per_second * procs, now};
}

int64_t mw_allowance_refill(mw_allowance *allowance, int64_t now) {
    int64_t seconds = (now - allowance->refilled) / MW_SECOND;
    allowance->refilled += seconds * MW_SECOND;
    allowance->credit = MIN(allowance->most, allowance->credit + seconds * allowance->per_second);
    return allowance->credit;
}

int64_t mw_lines_cost(mw_bytes lines) {
    int64_t cost = (int64_t)lines.size;
    for (size_t at = 0; at < lines.size; at++)
        cost += lines.data[at] == '\n' ? MW_LINE_COST : 0;
    return cost;
}
