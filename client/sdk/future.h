/* Futures from the inside. Until one is done, its client's lock guards it; afterwards its result
 * never changes. */
#ifndef MW_CLIENT_SDK_FUTURE_H
#define MW_CLIENT_SDK_FUTURE_H

#include "api/region.h"
#include "api/table.h"
#include "api/vector.h"

#include <milkweed/client.h>
#include <milkweed/v1/mesh.pb-c.h>
#include <stdatomic.h>

/* Builds the future's result from a response. A failure, or the last response, ends the future. */
typedef mw_status mw_response_reader(mw_future *future, const Pb__Response *response, mw_bytes data,
                                     mw_error *err);

/* The SDK's own interest in a future. It is told under the lock, once, and is then off the list. */
typedef struct mw_watcher {
    void (*on_done)(struct mw_watcher *watcher);
    struct mw_watcher *prev, *next;
} mw_watcher;

/* Where a call or a fetch has gone. `mesh` is 0 for a request that the service answers itself. */
typedef struct mw_aim {
    uint64_t mesh;
    mw_region region;
    bool whole, fetch, eager;
    Pb__Reducer reducer;
} mw_aim;

struct mw_future {
    atomic_size_t references;
    mw_client *client; /* NULL only in a future that was born done */
    atomic_bool done;
    mw_status status;
    char *message;
    mw_value *value;
    mw_value_mesh *values;
    mw_mesh *mesh;

    atomic_bool needs_own_actor; /* it cannot end while the client's actor waits for it */
    bool reduced;                /* its replies come together or not at all */
    mw_watcher *watchers;
    int fd;

    uint64_t sequence;
    uint64_t ticket; /* that of a call which comes with tensors */
    UT_hash_handle hh;
    mw_aim aim;
    bool answered; /* it has had a response */
    bool stranded; /* by a restart of the service: it will have no more */
    double timeout;
    int64_t deadline;       /* MW_NEVER if there is none */
    mw_future *prev, *next; /* among those that have one */
    uint32_t replies_taken; /* by mw_future_next */
    bool cancellable;       /* although it is not a call's */
    mw_future *source;      /* held: what mw_future_cancel ends in its place, or NULL */
    mw_response_reader *reader;
    void *progress; /* the reader's */
    void (*free_progress)(void *progress);
};

/* These need no lock. They give NULL if memory has run out. */
mw_future *mw_future_create(mw_client *client, mw_response_reader *reader);
/* Its progress is a copy of the `size` bytes. */
mw_future *mw_future_create_with(mw_client *client, mw_response_reader *reader,
                                 const void *progress, size_t size);
mw_future *mw_future_create_failed(mw_client *client, const mw_error *error);

/* Another reference, which mw_future_destroy gives up. Accepts NULL. */
mw_future *mw_future_retain(mw_future *future);

/* Under the lock, unless no other thread has seen the future yet. `message` is read only for a
 * failure. */
void mw_future_finish(mw_future *future, mw_status status, const char *message);

/* For a reader: fails unless the response is of that kind. */
MW_CHECK mw_status mw_response_expect(const Pb__Response *response, Pb__Response__KindCase kind,
                                      mw_error *err);

#endif
