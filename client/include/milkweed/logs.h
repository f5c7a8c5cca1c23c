/* What procs print. A proc's stdout and stderr are one stream of lines. */
#ifndef MILKWEED_LOGS_H
#define MILKWEED_LOGS_H

#include <milkweed/future.h>
#include <milkweed/selection.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mw_client mw_client;

/* Lent until the handler returns. Later versions may add fields at its end. */
typedef struct mw_log_line {
    uint64_t mesh_id;          /* of the mesh that has the procs */
    const char *mesh_name;     /* empty if it has none */
    const mw_selection *ranks; /* the procs that printed this at about the same time */
    const char *text;          /* UTF-8 with no line end, and no control character but tabs */
    uint64_t lost;             /* if not 0 there is no text: so many lines are missing here */
} mw_log_line;

/* It runs on the thread of the client's continuations, under their rules. */
typedef void mw_log_handler(const mw_log_line *line, void *context);

/* A handler that writes "[name host=0,gpu=0:2] text" and flushes. `file` is a FILE *. */
MW_API void mw_log_print(const mw_log_line *line, void *file);

/* Waits until the client's handler has had all that was printed before now by the procs that the
 * client spawned. Closing a client does this. Not to be called from a continuation or a handler. */
MW_API MW_CHECK mw_status mw_client_flush_logs(mw_client *client, double timeout, mw_error *err);

typedef struct mw_logs_options {
    size_t size;
    bool follow;             /* goes on until the mesh ends, or until mw_future_cancel */
    mw_log_handler *handler; /* by default lines are printed on stdout */
    void *context;
} mw_logs_options;

/* Reads what the procs of the named mesh, which may have ended lately, have printed. The future
 * ends after the handler's last run. `options` may be NULL. */
MW_API MW_CHECK mw_future *mw_logs(mw_client *client, const char *name,
                                   const mw_logs_options *options);

#ifdef __cplusplus
}
#endif
#endif
