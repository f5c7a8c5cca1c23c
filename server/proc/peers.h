/* What a proc offers its built-in modules beyond milkweed/actor.h: a way to reach the other actors
 * of the same mesh outside their mailboxes, for collectives. Any thread may use it until the
 * actor's cleanup returns. Posts may be sent only once init has returned, when every member exists.
 */
#ifndef MW_SERVER_PROC_PEERS_H
#define MW_SERVER_PROC_PEERS_H

#include <milkweed/actor.h>

#define MW_POST_MAX ((size_t)128 << 10)
#define MW_ANY_PEER UINT32_MAX /* as the rank of a receive or a check */

/* Sends at most MW_POST_MAX bytes to `rank`, on any host, without waiting for it. Posts from one
 * rank to another arrive in order. They take no credit, so the algorithm must bound them: the agent
 * ends a proc that has more than 64 MiB waiting for one actor or host. */
MW_API MW_CHECK mw_status mw_actor_post(mw_actor *actor, uint32_t rank, uint64_t tag,
                                        const void *data, size_t size, mw_error *err);

/* Lends the oldest post from `rank` that has `tag`, aligned for any type, until this thread's next
 * receive. Waits up to `timeout_ms` (0 polls, negative is no limit) and then gives MW_TIMEOUT.
 * Fails with MW_COLLECTIVE_FAILED if there is no such post and `rank` has failed. */
MW_API MW_CHECK mw_status mw_actor_receive(mw_actor *actor, uint32_t rank, uint64_t tag,
                                           int timeout_ms, const void **data, size_t *size,
                                           mw_error *err);

/* Fails with MW_COLLECTIVE_FAILED, naming the member and the cause, if `rank` is known to have
 * failed. It does not block, and makes no system call when there is no news. */
MW_API MW_CHECK mw_status mw_actor_check_peer(mw_actor *actor, uint32_t rank, mw_error *err);

/* A number for the host of `rank`, from 0 in rank order. A host's ranks are consecutive. */
MW_API uint32_t mw_actor_host_of(const mw_actor *actor, uint32_t rank);

/* A memfd that the mesh's actors on this host share. It starts empty, and cannot shrink. */
MW_API int mw_actor_get_shared_fd(const mw_actor *actor);

/* For a cleanup: leaves an error that nobody has fetched to the caller of Stop. */
MW_API void mw_actor_report_unfetched(mw_actor *actor, const mw_error *error);

/* For a GPU that has failed for good: fails every actor of the proc with MW_DEVICE_FAULT, and ends
 * the proc, as only a new process can use that GPU again. */
MW_API _Noreturn void mw_proc_end_of_fault(const mw_error *fault);

/* The folder of the built-in modules and the backends' plugins. */
MW_API const char *mw_actor_get_plugin_dir(const mw_actor *actor);

#endif
