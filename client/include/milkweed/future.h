/* Futures. Each ends exactly once, with a result or an error.
 *
 * A function that returns a future reports its errors through it. It returns NULL only when memory
 * runs out, and every function here takes NULL for a future that has failed with MW_NO_MEMORY.
 */
#ifndef MILKWEED_FUTURE_H
#define MILKWEED_FUTURE_H

#include <milkweed/value_mesh.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mw_future mw_future;
typedef struct mw_mesh mw_mesh;

/* Timeouts are in seconds. Any negative one means no limit. */
#define MW_FOREVER (-1.0)

/* Waits, and gives the future's status. If the time runs out it gives MW_TIMEOUT and cancels
 * nothing. A call fails if any member did, with the lowest such rank's error. */
MW_API MW_CHECK mw_status mw_future_wait(mw_future *future, double timeout, mw_error *err);
MW_API bool mw_future_done(mw_future *future);

/* For a call: waits for the next reply, in the order of their arrival, and gives what
 * mw_value_mesh_get would for that member. If there is none, `*rank` is MW_NO_RANK, and the status
 * is MW_TIMEOUT, the error of a call that failed as a whole, or after the last reply MW_NOT_FOUND.
 */
#define MW_NO_RANK UINT32_MAX
MW_API MW_CHECK mw_status mw_future_next(mw_future *call, double timeout, uint32_t *rank,
                                         const mw_value **reply, mw_error *err);

/* Ends a call now: the members whose replies have not come fail with MW_CANCELLED. Actors that hear
 * of it in time drop the message, and a running handler can ask. False, with nothing done, if the
 * future has ended or is not a call's. It also ends a fetch, and the reading of logs or of a kept
 * result. */
MW_API bool mw_future_cancel(mw_future *call);

/* A finished future's result, lent until it is destroyed, or NULL if it has none of that kind.
 * A call has a value mesh even if members failed. It has a value if it succeeded, and had one
 * member or a reducer. */
MW_API const mw_value_mesh *mw_future_get_values(mw_future *future);
MW_API const mw_value *mw_future_get_value(mw_future *future);
MW_API const mw_mesh *mw_future_get_mesh(mw_future *future);

/* Each of these waits without limit, delivers the result and destroys the future, so that it can
 * wrap the function that made it: mw_await_mesh(mw_spawn_procs(client, "gpu=4", NULL), &procs,
 * err). The caller destroys the result. mw_await_values delivers the value mesh, or else NULL, also
 * when it fails. */
MW_API MW_CHECK mw_status mw_await(mw_future *future, mw_error *err);
MW_API MW_CHECK mw_status mw_await_mesh(mw_future *future, mw_mesh **mesh, mw_error *err);
MW_API MW_CHECK mw_status mw_await_value(mw_future *future, mw_value **value, mw_error *err);
MW_API MW_CHECK mw_status mw_await_values(mw_future *future, mw_value_mesh **values, mw_error *err);

/* Runs when `done` has ended, well or badly. It may set `*result`, which the SDK takes. */
typedef mw_status mw_continuation(mw_future *done, void *context, mw_value **result, mw_error *err);

/* A future for the continuation's status and result. Continuations run one at a time on a
 * thread of the client's, under no lock, even if both futures have been destroyed. They may call
 * and wait, though not for another continuation. If this returns NULL the continuation never runs.
 */
MW_API MW_CHECK mw_future *mw_future_then(mw_future *future, mw_continuation *continuation,
                                          void *context);

/* These take one or more futures of one client, which the caller still owns. `all` ends when they
 * all have, with the error of the first in the array that failed. `any` ends when one has, well or
 * badly, and its value is that one's index. */
MW_API MW_CHECK mw_future *mw_future_all(mw_future *const *futures, size_t count);
MW_API MW_CHECK mw_future *mw_future_any(mw_future *const *futures, size_t count);

/* A descriptor that polls as readable once the future has ended. The future owns it. */
MW_API MW_CHECK mw_status mw_future_get_fd(mw_future *future, int *fd, mw_error *err);

/* Gives up the handle. The work goes on. */
MW_API void mw_future_destroy(mw_future *future);

#ifdef __cplusplus
}
#endif
#endif
