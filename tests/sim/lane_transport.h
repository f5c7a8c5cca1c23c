/* Stands in for server/proc/transport.c, and never waits. */
#ifndef MW_TESTS_SIM_LANE_TRANSPORT_H
#define MW_TESTS_SIM_LANE_TRANSPORT_H

#include "client/sdk/transport.h"
#include "server/channel/lane.h"

mw_transport *sim_lane_transport_create(const mw_lane *channel);
bool sim_lane_transport_has_news(mw_transport *transport);

#endif
