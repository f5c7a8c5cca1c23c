/* The programs that use the cluster: each spawns, casts, calls, cancels and stops at random. */
#ifndef MW_TESTS_SIM_USERS_H
#define MW_TESTS_SIM_USERS_H

#include "server/channel/lane.h"

/* Between them they do so many things. If `heavy`, many arguments and replies are large. */
void sim_users_start(unsigned hosts, unsigned deeds, bool heavy);
/* Whether the service has every link's lease. */
bool sim_users_are_connected(void);
bool sim_users_are_done(void);

/* An actor can be one too, for as long as it lives. Joining gives NULL if it is not to. */
typedef struct sim_user sim_user;
sim_user *sim_users_join(const mw_lane *channel, uint64_t mesh, uint64_t procs, uint32_t rank);
unsigned sim_user_number(const sim_user *self);
void sim_user_depart(sim_user *self);

/* One that has a short lease goes without a word. False if there is none. */
bool sim_users_kill_one(void);

/* What a user is still waiting for, or NULL. */
const char *sim_users_find_debt(void);

/* Each calls every mesh that it has. */
void sim_users_call_roll(void);
void sim_users_check_credit(void);
void sim_users_leave(void);

#endif
