/* Kept results in the stored state. */
#include "api/clock.h"
#include "api/convert.h"
#include "api/status.h"
#include "server/service/state.h"

#include <milkweed/v1/state.pb-c.h>
#include <stdio.h>
#include <sys/param.h>

static mw_database *records_of(const mw_result *result) {
    return mw_service_of(&result->caller)->records;
}

static mw_bytes encode(mw_result *result, mw_vector *encoded) {
    mw_result_description room;
    Pb__Error failure = mw_error_to_pb(result->failure.code, result->failure.message, NULL);
    Pb__ResultRecord record = PB__RESULT_RECORD__INIT;
    record.info = mw_result_describe(result, &room);
    record.sender = result->sender;
    record.sequence = result->sequence;
    record.lifetime = result->lifetime;
    record.expiry = result->ended ? (uint64_t)time(NULL) + record.info->seconds_left : 0;
    record.failure = result->failure.code ? &failure : NULL;
    mw_encode(encoded, &record.base);
    return (mw_bytes){encoded->data, encoded->size};
}

mw_status mw_records_begin_result(mw_result *result, mw_error *err) {
    mw_vector encoded = {0};
    if (!records_of(result))
        return MW_OK;
    mw_bytes record = encode(result, &encoded);
    mw_status status =
        encoded.failed
            ? MW_FAIL_MEMORY(err)
            : mw_database_write(records_of(result), err, "INSERT INTO results VALUES (?, ?, ?)",
                                "isb", result->number, result->caller.identity.tenant, record);
    mw_vector_clear(&encoded);
    return status;
}

void mw_records_note_page(const mw_result *result, mw_bytes page) {
    if (records_of(result))
        mw_database_note(records_of(result), "INSERT INTO result_pages VALUES (?, ?, ?)", "iib",
                         result->number, result->bytes, page);
}

void mw_records_note_result_end(mw_result *result) {
    mw_vector encoded = {0};
    if (!records_of(result))
        return;
    mw_bytes record = encode(result, &encoded);
    if (result->failure.code)
        mw_database_note(records_of(result), "DELETE FROM result_pages WHERE result = ?", "i",
                         result->number);
    if (!encoded.failed)
        mw_database_note(records_of(result), "UPDATE results SET record = ? WHERE number = ?", "bi",
                         record, result->number);
    mw_vector_clear(&encoded);
}

void mw_records_forget_result(const mw_result *result) {
    if (records_of(result))
        mw_database_note(records_of(result), "DELETE FROM results WHERE number = ?", "i",
                         result->number);
}

static mw_status read_page(void *result, sqlite3_stmt *row, mw_error *err) {
    return mw_result_restore_page(result, mw_row_bytes(row, 0), err);
}

static mw_status restore_call(mw_result *self, const Pb__ResultRecord *record, mw_error *err) {
    const Pb__ResultInfo *info = record->info;
    snprintf(self->name, sizeof self->name, "%s", info->name);
    snprintf(self->mesh_name, sizeof self->mesh_name, "%s", info->mesh_name);
    snprintf(self->endpoint, sizeof self->endpoint, "%s", info->endpoint);
    self->mesh = info->mesh;
    self->reducer = info->reducer;
    self->sender = record->sender;
    self->sequence = record->sequence;
    self->lifetime = record->lifetime;
    MW_TRY(mw_shape_from_pb(info->shape, info->n_shape, &self->shape, err));
    MW_TRY(mw_shape_from_pb(info->slice, info->n_slice, &self->slice, err));
    return mw_region_from_pb(info->region, mw_shape_count(&self->shape), &self->slice.region, err);
}

static mw_status restore(mw_service *service, sqlite3_stmt *row, const Pb__ResultRecord *record,
                         mw_error *err) {
    mw_tenant *tenant;
    mw_result *self;
    if (!record->info)
        return MW_FAIL(err, MW_IO_ERROR, "a result has no description");
    MW_TRY(mw_tenant_open(service, mw_row_text(row, 1), &tenant, err));
    MW_TRY(mw_result_restore(service, tenant, &self, err));
    self->number = mw_row_number(row, 0);
    service->last_number = MAX(service->last_number, self->number);
    MW_TRY(restore_call(self, record, err));
    MW_TRY(mw_database_read(service->database, read_page, self, err,
                            "SELECT bytes FROM result_pages WHERE result = ? ORDER BY offset", "i",
                            self->number));
    self->unfinished = !record->expiry && !self->bytes;
    if (record->expiry)
        self->expiry = MAX(1, mw_now() + ((int64_t)record->expiry - time(NULL)) * MW_SECOND);
    if (record->failure)
        mw_error_from_pb(record->failure, &self->failure);
    else if (record->expiry ? self->bytes != record->info->bytes : self->bytes > 0)
        mw_error_set(&self->failure, MW_OUTCOME_UNKNOWN,
                     "the service was started again before it had stored all of the replies");
    /* Its hosts hold the replies for that sender. */
    if (!self->unfinished || mw_sender_find(&service->router, self->sender))
        return MW_OK;
    return mw_sender_restore(&self->caller, self->sender, err);
}

static mw_status read_result(void *service, sqlite3_stmt *row, mw_error *err) {
    mw_arena arena;
    Pb__ResultRecord *record;
    mw_status status = mw_recovery_decode(&pb__result_record__descriptor, mw_row_bytes(row, 2),
                                          &arena, &record, err);
    if (status == MW_OK)
        status = restore(service, row, record, err);
    mw_arena_clear(&arena);
    return status;
}

mw_status mw_records_read_results(mw_service *service, mw_error *err) {
    return mw_database_read(service->database, read_result, service, err,
                            "SELECT number, tenant, record FROM results ORDER BY number", "");
}
