/* A client's ends of pipes, and the inlets at which it takes new ones. Ports and buffers stand on
 * them. Everything here needs the session's lock. */
#ifndef MW_CLIENT_SDK_PIPE_H
#define MW_CLIENT_SDK_PIPE_H

#include "api/pipe.h"
#include "client/sdk/session.h"

typedef struct mw_pipe mw_pipe;

typedef struct mw_pipe_handler {
    /* Gets each frame that costs credit, which it must give back in time. A failure closes the
     * pipe. */
    mw_status (*frame)(mw_pipe *pipe, const Pb__Pipe *frame, mw_bytes data, mw_error *err);
    /* The pipe has closed, for whatever reason, and may be freed. */
    void (*closed)(mw_pipe *pipe);
} mw_pipe_handler;

struct mw_pipe {
    struct {
        mw_pipe_key key;
        uint64_t acceptor; /* a client may have both ends */
    } id;
    UT_hash_handle hh;
    mw_client *client;
    const mw_pipe_handler *handler;
    bool open, accepted;
    bool deferred; /* the other end has said that it is full */
    uint64_t owed, uncredited;
    uint64_t window; /* for what the opener sends, once it is accepted */
    mw_error closed; /* why it is not open */
};

/* Waits for the other end to take it. */
MW_CHECK mw_status mw_pipe_dial(mw_pipe *pipe, mw_client *client, const Pb__Address *address,
                                const mw_pipe_handler *handler, mw_error *err);

/* Takes one that was dialled. Accept it then, or tell the other end that this will come later. */
MW_CHECK mw_status mw_pipe_take(mw_pipe *pipe, mw_client *client, mw_pipe_key key,
                                const mw_pipe_handler *handler, mw_error *err);
void mw_pipe_accept(mw_pipe *pipe, Pb__Accept *accept);
void mw_pipe_defer(mw_pipe *pipe);

/* A frame for mw_pipe_send, which neither waits nor fails: a closed pipe drops it. */
Pb__Pipe mw_pipe_begin(const mw_pipe *pipe, Pb__Pipe__KindCase kind);
void mw_pipe_send(mw_pipe *pipe, Pb__Pipe *frame, mw_bytes data);
void mw_pipe_send_failure(mw_pipe *pipe, const mw_error *failure);

/* Waits, within the client's patience, until there is credit. Fails if the pipe has closed. */
MW_CHECK mw_status mw_pipe_await_room(mw_pipe *pipe, mw_error *err);
void mw_pipe_credit(mw_pipe *pipe, uint64_t bytes);

/* Does nothing unless it is open. The code MW_STOPPED says that nothing went wrong. */
void mw_pipe_close(mw_pipe *pipe, const mw_error *cause);

typedef struct mw_inlet {
    uint64_t number;
    UT_hash_handle hh;
    /* Takes the pipe, or fails. */
    mw_status (*dialled)(struct mw_inlet *inlet, mw_pipe_key key, const Pb__Dial *dial,
                         mw_error *err);
    void (*orphaned)(struct mw_inlet *inlet); /* optional: the client has closed */
    bool prompt; /* its pipes must be served even if the program never waits */
} mw_inlet;

/* Takes one whose last three fields are set, and gives its address. */
MW_CHECK mw_status mw_inlet_open(mw_inlet *inlet, mw_client *client, Pb__Address *address,
                                 mw_error *err);
/* Does nothing unless it is open. */
void mw_inlet_close(mw_inlet *inlet, mw_client *client);

#endif
