/* Stands in for milkweed-proc: launchers, procs, and the actors on them. */
#ifndef MW_TESTS_SIM_PROCS_H
#define MW_TESTS_SIM_PROCS_H

#include "server/channel/control.h"
#include "tests/sim/loop.h"

/* launcher.c. These are false if there is nobody to pick. */
bool sim_procs_crash_one(void);
bool sim_procs_fail_one_actor(void);
/* They die with their agent. */
void sim_procs_kill_host(const mw_loop *agent);
bool sim_procs_are_gone(void);

/* actor.c */
typedef struct sim_actor sim_actor;

/* It adds itself to the list, and takes itself off when it ends. */
void sim_actor_start(sim_actor **list, const mw_actor_packet *packet, const int fds[MW_FD_COUNT]);
/* `failure` is a number from sim_history_new_failure, or 0 if the owner need not hear of it. */
void sim_actor_die(sim_actor *actor, unsigned failure);
/* As when its handler fails under a cast. */
void sim_actor_fail(sim_actor *actor);

#endif
