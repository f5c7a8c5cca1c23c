/* The real SDK without its threads, on the real lease and a simulated connection. */
#ifndef MW_TESTS_SIM_CLIENT_H
#define MW_TESTS_SIM_CLIENT_H

#include "auth/identity.h"
#include "client/sdk/session.h"
#include "server/channel/lane.h"

/* It is of use once its window is not 0. `number` is its user's in the history. */
mw_client *sim_client_connect(unsigned number, const mw_identity *identity, double lease);
/* An actor's, on its link's lane. `home` must outlive it. */
mw_client *sim_client_open(unsigned number, const mw_lane *channel, const mw_home *home);

/* When it has news to take, and the taking of one piece, as by the client's thread. */
int64_t sim_client_due(unsigned number);
void sim_client_drive(unsigned number);

/* As when its process ends. */
void sim_client_destroy(unsigned number);

#endif
