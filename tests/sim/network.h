/* Connections. Each keeps its order, and any can be cut: some of what is in flight is then lost,
 * and each end finds out in its own time. */
#ifndef MW_TESTS_SIM_NETWORK_H
#define MW_TESTS_SIM_NETWORK_H

#include "api/outbox.h"
#include "tests/sim/loop.h"

#define SERVICE_PORT 1

typedef struct sim_end {
    struct sim_wire *wire;
    struct sim_end *other;
    const mw_loop *daemon; /* NULL for a client's */
    mw_outbox arrived;
    int64_t over_at; /* from when it is closed, once it has read all that; or MW_NEVER */
    mw_error status; /* the server's, if it gave one */
    bool open;
} sim_end;

/* The server accepts it in a later step. */
sim_end *sim_dial(const mw_loop *daemon, const mw_identity *caller, uint16_t port,
                  const char *method);

/* Takes the batch. */
void sim_end_send(sim_end *end, mw_parcel *batch);
/* When there is a batch to read, or else the end. */
int64_t sim_end_due(const sim_end *end);
/* NULL at the end. */
mw_parcel *sim_end_read(sim_end *end);
void sim_end_cut(sim_end *end);
/* With no status it is a cut. */
void sim_end_close(sim_end *end, const mw_error *status);

/* Cuts one connection of that method, if there is one. Either end may not notice for that long. */
bool sim_network_cut_one(const char *method, uint32_t unnoticed_ms);
void sim_network_kill(mw_loop *daemon);
/* Whether every cut has been noticed. */
bool sim_network_is_whole(void);

/* stream.c */
mw_stream *sim_stream_create(mw_loop *loop, sim_end *end, bool outgoing);

#endif
