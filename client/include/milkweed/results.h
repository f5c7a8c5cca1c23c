/* The results of calls that were made with `keep` in their mw_call_options. They are the tenant's:
 * any of its clients may use them, also when the caller and the mesh have gone. */
#ifndef MILKWEED_RESULTS_H
#define MILKWEED_RESULTS_H

#include <milkweed/client.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A future that ends when the call has, as the call's own would have: with a value mesh, and with
 * the error of the lowest rank that failed. The result stays. mw_future_cancel ends only the wait.
 */
MW_API MW_CHECK mw_future *mw_fetch_result(mw_client *client, const char *name);

/* The future's value is a list of {name, mesh, on, endpoint, reducer, state, bytes, seconds_left},
 * oldest first. `on` is the slice as text, `reducer` is as in "sum" or empty, and `state` is
 * "running" or "ended". */
MW_API MW_CHECK mw_future *mw_list_results(mw_client *client);

/* Frees the result and its name. A call that is still running is cancelled. */
MW_API MW_CHECK mw_future *mw_drop_result(mw_client *client, const char *name);

#ifdef __cplusplus
}
#endif
#endif
