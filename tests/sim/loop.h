/* Stands in for server/daemon/loop.c. A turn is a step of the schedule. */
#ifndef MW_TESTS_SIM_LOOP_H
#define MW_TESTS_SIM_LOOP_H

#include "auth/identity.h"
#include "server/daemon/listener.h"
#include "tests/sim/world.h"

/* It also stands for its daemon's process. */
struct mw_loop {
    sim_party timer;
    mw_task *deferred, *scheduled;
    mw_identity identity;
    bool stopped;
    bool dead; /* its daemon has been killed, and runs on only to free its memory */
};

void sim_loop_open(mw_loop *loop, const mw_identity *identity);
void sim_loop_close(mw_loop *loop);

#endif
