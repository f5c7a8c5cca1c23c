/* The service's side of Revocations/Watch. */
#include "api/status.h"
#include "server/access/state.h"

#include <string.h>
#include <utlist.h>

typedef struct mw_watcher {
    mw_access *access;
    mw_stream *stream;
    struct mw_watcher *prev, *next;
} mw_watcher;

static void tell(const mw_watcher *watcher) {
    Pb__WatchResponse response = PB__WATCH_RESPONSE__INIT;
    response.credentials = watcher->access->revoked_peers;
    mw_stream_send_message(watcher->stream, &response.base);
}

static void stay_open(void *context) {
    (void)context;
}

static void on_closed(void *context, const mw_error *cause) {
    (void)cause;
    mw_watcher *watcher = context;
    DL_DELETE(watcher->access->watchers, watcher);
    free(watcher);
}

mw_status mw_watchers_accept(mw_access *self, mw_stream *stream, mw_error *err) {
    static const mw_stream_handler handler = {.end_of_input = stay_open, .closed = on_closed};
    mw_watcher *watcher = malloc(sizeof *watcher);
    if (!watcher)
        return MW_FAIL_MEMORY(err);
    *watcher = (mw_watcher){.access = self, .stream = stream};
    DL_APPEND(self->watchers, watcher);
    mw_stream_start(stream, &handler, watcher);
    tell(watcher);
    return MW_OK;
}

static mw_status add_line(void *lines, sqlite3_stmt *row, mw_error *err) {
    (void)err;
    const char *credential = mw_row_text(row, 0);
    mw_vector_append(lines, "\n", 1);
    mw_vector_append(lines, credential, strlen(credential));
    return MW_OK;
}

static mw_status read_list(mw_database *database, mw_vector *lines, mw_error *err) {
    MW_TRY(mw_database_read(
        database, add_line, lines, err,
        "SELECT credential FROM revocations WHERE credential GLOB '" MW_CERTIFICATE_PREFIX
        "*' OR credential GLOB '" MW_USER_PREFIX MW_AGENT_TENANT "/*'",
        ""));
    mw_vector_append(lines, "\n", sizeof "\n");
    return lines->failed ? MW_FAIL_MEMORY(err) : MW_OK;
}

mw_status mw_watchers_update(mw_access *self, mw_error *err) {
    mw_vector lines = {0};
    mw_status status = read_list(self->options.database, &lines, err);
    if (status != MW_OK) {
        mw_vector_clear(&lines);
        return status;
    }
    free(self->revoked_peers);
    self->revoked_peers = (char *)lines.data;
    if (self->options.local_agent) {
        self->options.local_agent->revoked = self->revoked_peers;
        self->options.local_agent->version++;
    }
    for (const mw_watcher *watcher = self->watchers; watcher; watcher = watcher->next)
        tell(watcher);
    return MW_OK;
}
