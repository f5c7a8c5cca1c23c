/* Holds an actor of the class "tester" in a handler for as long as a test needs, with no sleep. */
#ifndef MW_TESTS_E2E_GATE_H
#define MW_TESTS_E2E_GATE_H

#include "tests/e2e/cluster.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Returns once the one actor is held. Closing the descriptor lets it go. */
static inline int hold_actor(const cluster *self, const mw_mesh *actor) {
    char path[PATH_MAX];
    assert_int_equal(mkfifo(cluster_path(self, "gate", path), 0600), 0);
    SUCCEEDS(mw_cast(actor, "hold", &err, "s", path));
    int gate = open(path, O_WRONLY | O_CLOEXEC);
    REQUIRE(gate >= 0);
    unlink(path);
    return gate;
}

#endif
