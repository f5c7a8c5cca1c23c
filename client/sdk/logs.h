/* Lines from the service, on their way to a handler. */
#ifndef MW_CLIENT_SDK_LOGS_H
#define MW_CLIENT_SDK_LOGS_H

#include <milkweed/logs.h>
#include <milkweed/v1/procs.pb-c.h>
#include <stdatomic.h>

typedef struct mw_log_sink {
    mw_log_handler *handler; /* NULL for mw_log_print on stderr */
    void *context;
    uint64_t dropped; /* lines that it has yet to be told of */
} mw_log_sink;

/* A client's. A zeroed one prints on stderr. */
typedef struct mw_client_logs {
    mw_log_sink sink;
    bool quiet;
    atomic_bool wanted;   /* a spawn has asked for lines */
    atomic_size_t queued; /* bytes that wait for any handler */
} mw_client_logs;

/* Under the lock. A handler that is megabytes behind loses lines, and is told how many. */
void mw_logs_deliver(mw_client *client, mw_log_sink *sink, const Pb__LogsResponse *logs);

#endif
