/* What a rank tells the others outside its collectives: its logbook when it is asked, that it has
 * given a group up, and that somebody is stuck. Any thread may use it.
 *
 * A rank that has been found stuck is taken to be so by the whole mesh until it says otherwise, so
 * that its other groups need not each wait for their own time-out. */
#ifndef MW_GPU_COLLECTIVE_LIAISON_H
#define MW_GPU_COLLECTIVE_LIAISON_H

#include "gpu/collective/inquest.h"

/* How long a rank has to answer, in nanoseconds. */
#define MW_ANSWER_TIME INT64_C(2000000000)

typedef struct mw_liaison mw_liaison;

/* It copies the member, whose own `liaison` the caller then sets. */
MW_CHECK mw_status mw_liaison_create(const mw_member *member, mw_liaison **liaison, mw_error *err);
void mw_liaison_destroy(mw_liaison *liaison);

/* Takes the news and answers questions, without waiting. A thread that does not compute must call
 * it several times a second. */
void mw_liaison_serve(mw_liaison *liaison);

/* Around this rank's wait for the others to join a collective. */
mw_logbook_entry *mw_liaison_enter(mw_liaison *liaison, uint64_t group, uint64_t number,
                                   const mw_collective *collective);
void mw_liaison_leave(mw_liaison *liaison, mw_logbook_entry *entry);

/* The first tells a group's other members that this one has given it up. The second then fails
 * there, with the cause. */
void mw_liaison_quit(mw_liaison *liaison, uint64_t group, const mw_party *party,
                     const mw_error *cause);
MW_CHECK mw_status mw_liaison_check_group(mw_liaison *liaison, uint64_t group, mw_error *err);

/* Asks every rank for its logbook, which may take twice MW_ANSWER_TIME, and holds an inquest. False
 * if another thread is doing so. */
bool mw_liaison_inquire(mw_liaison *liaison, uint64_t group, uint32_t awaited, mw_finding *finding);

/* The first tells the whole mesh who is stuck. The second then fails with the finding, for a party
 * that has such a rank besides this one, or for NULL. */
void mw_liaison_announce(mw_liaison *liaison, const mw_finding *finding);
MW_CHECK mw_status mw_liaison_check_stuck(mw_liaison *liaison, const mw_party *party,
                                          mw_error *err);

/* Whether this rank has been found stuck; and how it says that it is so no longer. */
bool mw_liaison_is_stuck(mw_liaison *liaison);
void mw_liaison_resume(mw_liaison *liaison);

#endif
