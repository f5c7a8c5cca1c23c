/* Printing the replies to calls: as a table, or as a line of JSON a member. */
#ifndef MW_CLI_REPLIES_H
#define MW_CLI_REPLIES_H

#include "client/cli/members.h"

/* These wait for the calls, print their replies, and fail if any member did. A call that was not
 * sent prints nothing. */

/* Ranks and points are those of the slice that was called. */
MW_CHECK mw_status cli_replies_print(mw_future *call, bool json, mw_error *err);

/* `calls` has one for each slice of a union. Ranks and points are those of the whole mesh. */
MW_CHECK mw_status cli_replies_print_union(const cli_members *members, mw_future *const *calls,
                                           bool json, mw_error *err);

/* Prints the one value of calls that had `reducer`, which also folds the calls' own values. */
MW_CHECK mw_status cli_replies_print_reduced(mw_future *const *calls, size_t count,
                                             mw_reducer reducer, bool json, mw_error *err);

#endif
