/* What has happened over all the schedules. A run in which one of these stays 0 has proved less
 * than it claims, and fails. */
#ifndef MW_TESTS_SIM_TALLY_H
#define MW_TESTS_SIM_TALLY_H

#include <stdint.h>

#define SIM_TALLIES(X)                                                                             \
    X(STEPS, "steps")                                                                              \
    X(SPAWNS, "meshes spawned")                                                                    \
    X(STOPS, "meshes stopped")                                                                     \
    X(CASTS, "casts acknowledged")                                                                 \
    X(REFUSALS, "casts refused")                                                                   \
    X(CALLS, "calls that succeeded")                                                               \
    X(UNKNOWN, "calls whose outcome is unknown")                                                   \
    X(GIVEN_UP, "calls cancelled or timed out")                                                    \
    X(RUNS, "messages handled")                                                                    \
    X(ACTORS_RUNS, "of those, from actors")                                                        \
    X(CHUNKED, "arguments in chunks")                                                              \
    X(PARTS, "parts of large replies")                                                             \
    X(CREDITS, "returns of credit")                                                                \
    X(FULL, "sends that found no credit")                                                          \
    X(CLIENT_CUTS, "clients' connections cut")                                                     \
    X(AGENT_CUTS, "agents' connections cut")                                                       \
    X(PEER_CUTS, "connections between agents cut")                                                 \
    X(LOST_BATCHES, "batches lost in flight")                                                      \
    X(SERVICE_KILLS, "services killed")                                                            \
    X(TORN_TURNS, "of those, between two writes of the state")                                     \
    X(AGENT_KILLS, "agents killed")                                                                \
    X(CLIENT_KILLS, "clients killed")                                                              \
    X(CRASHES, "procs crashed")                                                                    \
    X(ACTOR_FAILURES, "actors failed")                                                             \
    X(RESTARTS, "members restarted")                                                               \
    X(HEARD_FAILED, "failures heard by owners")                                                    \
    X(HEARD_LOST, "lost hosts heard by owners")                                                    \
    X(HEARD_BY_ACTORS, "of both, by actors")

#define AS_CONSTANT(name, text) TALLY_##name,
enum {
    SIM_TALLIES(AS_CONSTANT) TALLY_KINDS
};

extern uint64_t sim_tallies[TALLY_KINDS];
#define COUNT(name) (sim_tallies[TALLY_##name]++)

#endif
