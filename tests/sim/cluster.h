/* The real service and agents, put together as server/main.c does. One that is killed is started
 * again a little later. */
#ifndef MW_TESTS_SIM_CLUSTER_H
#define MW_TESTS_SIM_CLUSTER_H

#include <stdbool.h>

#define HOSTS_MAX 3

/* state.c: one database, in memory, which each schedule finds empty. */
void sim_state_open(void);
void sim_state_close(void);
void sim_state_reset(void);
struct mw_database *sim_state_get(void);
/* Calls `die` just before the service's write after next so many, which is not made. */
void sim_state_arm(unsigned writes, void (*die)(void));
/* What is written between these two is lost. */
void sim_state_freeze(void);
void sim_state_thaw(void);

/* cluster.c */
void sim_cluster_start(unsigned hosts);
/* These are false if it is dead already. */
bool sim_cluster_kill_service(void);
bool sim_cluster_doom_service(void); /* it dies in the middle of a turn, soon */
bool sim_cluster_kill_agent(void);
/* After each step. */
void sim_cluster_bury(void);
/* Takes back a doom. */
void sim_cluster_calm(void);
/* Whether the service has recovered, and every host has joined it. */
bool sim_cluster_is_whole(void);
/* What the daemons still hold of meshes or links, or NULL. */
const char *sim_cluster_find_leftover(void);
void sim_cluster_stop(void);

#endif
