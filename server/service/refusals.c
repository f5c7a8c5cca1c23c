/* A cast that has been refused is refused again in a replay. Otherwise it would run although its
 * sender was told that it had not been sent; or, behind a later message, the hosts would take it
 * for a repeat and acknowledge it. */
#include "api/status.h"
#include "server/service/state.h"

/* As many casts as a window holds. */
#define SLOTS (MW_WINDOW / MW_MESSAGE_COST)

static mw_status refuse(void *unused, sqlite3_stmt *row, mw_error *err) {
    (void)unused;
    return MW_FAIL(err, mw_status_from_wire((int)mw_row_number(row, 0)),
                   "the cast was not sent: it was refused before the service was started again");
}

mw_status mw_refusals_handle_cast(mw_request *request, void *message, mw_error *err) {
    mw_database *records = request->caller->link ? mw_service_of(request->caller)->records : NULL;
    uint64_t link = request->sender->id;
    uint64_t sequence = request->sequence;
    if (records && request->sender->replaying)
        MW_TRY(mw_database_read(
            records, refuse, NULL, err,
            "SELECT code FROM refusals WHERE link = ? AND slot = ? AND sequence = ?", "iii", link,
            sequence % SLOTS, sequence));
    mw_status status = mw_handle_cast(request, message, err);
    /* In a replay, an earlier run may have sent it. */
    if (records && status != MW_OK && !request->sender->replaying)
        mw_database_note(records,
                         "REPLACE INTO refusals SELECT id, ?, ?, ? FROM links WHERE id = ?", "iiii",
                         sequence % SLOTS, sequence, (uint64_t)status, link);
    return status;
}
