/* Where an engine lends tensors to an actor of its proc. A controller sends the actor a call and
 * the engine an instruction, both with one ticket. Each waits for the other at its place in its own
 * order, and the engine's stream then waits for the handler. */
#ifndef MW_SERVER_PROC_MEETINGS_H
#define MW_SERVER_PROC_MEETINGS_H

#include <milkweed/function.h>

/* An actor's place on the proc's list. A zeroed one is not on it. */
typedef struct mw_resident {
    mw_actor *actor;
    double patience; /* an engine's, in seconds; 0 for any other actor */
    struct mw_meeting *meetings;
    struct mw_resident *prev, *next;
} mw_resident;

/* The actor's side, on its own thread. */

void mw_meetings_enter(mw_actor *actor);
void mw_meetings_leave(mw_actor *actor);

/* Waits for the tensors of its current message, or their poison. Whatever this gives, the meeting
 * must then be ended. */
MW_CHECK mw_status mw_meeting_attend(mw_actor *actor, uint64_t ticket, mw_invocation **call,
                                     mw_error *err);

/* Lets the engine go on, with the handler's error or NULL. It need not have been attended. */
void mw_meeting_end(mw_actor *actor, uint64_t ticket, const mw_error *failure);

/* The same for a message that is dropped unread. This is an mw_mailbox's `decline`. */
void mw_meeting_decline(void *actor, uint64_t ticket);

/* The engine's side. Any of its threads may use the last two. */

/* Says that the actor is an engine, for which others wait that many seconds, as it does for them.
 */
MW_API void mw_meetings_host(mw_actor *engine, double patience);

/* Returns when the handler of the actor of that mesh has, with its error. */
MW_API MW_CHECK mw_status mw_meeting_lend(mw_actor *engine, uint64_t mesh, uint64_t ticket,
                                          mw_invocation *call, mw_error *err);

/* Has the call fail with `poison`, and does not wait. */
MW_API void mw_meeting_withhold(uint64_t mesh, uint64_t ticket, const mw_error *poison);

#endif
