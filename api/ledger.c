#include "api/ledger.h"

#include "api/limits.h"
#include "api/wire.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NUMBER_FIELD = 2,
    RECEIVED_FIELD,
    LINK_FIELD,
    SECRET_FIELD,
    LEASE_FIELD,
    ENDS_FIELD,
    RUN_FIELD,
    KEEP_FIELD,

    /* Otherwise what has been received is told with the next frames. */
    TELL_AFTER_BATCHES = 256,
    TELL_AFTER_BYTES = 512 * MW_KIB
};

bool mw_batch_head_read(mw_bytes batch, mw_batch_head *head) {
    uint64_t values[KEEP_FIELD + 1] = {0};
    bool has_received = false;
    for (mw_field field; batch.size;) {
        if (!mw_wire_read_field(&batch, &field))
            return false;
        if (field.type == MW_WIRE_VARINT && field.number <= KEEP_FIELD)
            values[field.number] = field.scalar;
        has_received |= field.number == RECEIVED_FIELD;
    }
    *head = (mw_batch_head){values[NUMBER_FIELD], values[RECEIVED_FIELD], values[LINK_FIELD],
                            values[SECRET_FIELD], values[LEASE_FIELD],    values[ENDS_FIELD] != 0,
                            values[RUN_FIELD],    values[KEEP_FIELD],     has_received};
    return true;
}

static void append_head(mw_vector *batch, const mw_batch_head *head) {
    const uint64_t values[] = {head->number,   head->received, head->link, head->secret,
                               head->lease_ms, head->ends,     head->run,  head->keep_from};
    for (uint32_t i = 0; i < sizeof values / sizeof *values; i++)
        if (values[i] || NUMBER_FIELD + i == RECEIVED_FIELD)
            mw_wire_append_varint(batch, NUMBER_FIELD + i, values[i]);
}

mw_parcel *mw_batch_head_create_parcel(const mw_batch_head *head) {
    mw_parcel *parcel = calloc(1, sizeof *parcel);
    if (parcel)
        append_head(&parcel->buffer, head);
    if (!parcel || !parcel->buffer.failed)
        return parcel;
    mw_parcel_destroy(parcel);
    return NULL;
}

bool mw_ledger_wants_to_write(const mw_ledger *ledger) {
    return mw_ledger_has_unwritten(ledger) || ledger->must_tell;
}

static void pass_one(mw_ledger *ledger) {
    ledger->unwritten = ledger->unwritten->next_kept;
    ledger->written++;
}

static void pass_delivered(mw_ledger *ledger) {
    while (ledger->unwritten && ledger->written < ledger->delivered)
        pass_one(ledger);
}

static void forget_oldest(mw_ledger *ledger) {
    mw_parcel *parcel = ledger->oldest;
    ledger->oldest = parcel->next_kept;
    ledger->newest = ledger->oldest ? ledger->newest : NULL;
    if (ledger->unwritten == parcel)
        pass_one(ledger);
    ledger->kept -= sizeof *parcel + parcel->buffer.capacity;
    ledger->forgotten++;
    mw_parcel_destroy(parcel);
}

static mw_batch_head tell(mw_ledger *ledger) {
    ledger->must_tell = false;
    if (ledger->vouches)
        return (mw_batch_head){.received = ledger->received, .keep_from = ledger->vouched + 1};
    ledger->untold = 0;
    return (mw_batch_head){.received = ledger->told = ledger->received};
}

static void number_next(mw_ledger *ledger) {
    mw_parcel *parcel = mw_outbox_take(&ledger->outbox);
    mw_batch_head head = tell(ledger);
    while (ledger->limit && ledger->kept > ledger->limit)
        forget_oldest(ledger);
    head.number = ++ledger->numbered;
    append_head(&parcel->buffer, &head);
    ledger->outbox.failed |= parcel->buffer.failed;
    ledger->kept += sizeof *parcel + parcel->buffer.capacity;
    *(ledger->newest ? &ledger->newest->next_kept : &ledger->oldest) = parcel;
    ledger->unwritten = ledger->newest = parcel;
}

mw_parcel *mw_ledger_write(mw_ledger *ledger) {
    if (!ledger->unwritten && ledger->outbox.first)
        number_next(ledger);
    if (ledger->outbox.failed)
        return NULL;
    /* What is sent again says only what had been received by then. */
    if (ledger->must_tell) {
        mw_batch_head head = tell(ledger);
        mw_parcel *receipt = mw_batch_head_create_parcel(&head);
        ledger->outbox.failed = !receipt;
        return receipt;
    }
    mw_parcel *parcel = ledger->unwritten;
    if (parcel) {
        pass_one(ledger);
        atomic_fetch_add(&parcel->sharers, 1);
    }
    return parcel;
}

static bool has_much_untold(const mw_ledger *ledger) {
    return ledger->untold >= TELL_AFTER_BYTES ||
           ledger->received - ledger->told >= TELL_AFTER_BATCHES;
}

bool mw_ledger_is_due(mw_ledger *ledger) {
    if (!has_much_untold(ledger))
        return false;
    ledger->told = ledger->received;
    ledger->untold = 0;
    return true;
}

void mw_ledger_vouch(mw_ledger *ledger, uint64_t number) {
    ledger->vouched = number;
    ledger->must_tell = true;
}

/* What has come and must still be kept may be a window's worth of single chunks. */
static void shrink_delivered(mw_ledger *ledger) {
    mw_parcel *parcel = ledger->oldest;
    for (uint64_t number = ledger->forgotten; parcel && number < ledger->delivered; number++) {
        ledger->kept -= parcel->buffer.capacity;
        mw_parcel_shrink(parcel);
        ledger->kept += parcel->buffer.capacity;
        parcel = parcel->next_kept;
    }
}

mw_status mw_ledger_read(mw_ledger *ledger, const mw_batch_head *head, size_t size, bool *is_new,
                         mw_error *err) {
    if (head->received > ledger->numbered)
        return MW_FAIL(err, MW_PROTOCOL_ERROR,
                       "batch %" PRIu64 " is said to have been received, and was never sent",
                       head->received);
    if (head->number > ledger->received + 1)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "batch %" PRIu64 " came where %" PRIu64 " was due",
                       head->number, ledger->received + 1);
    ledger->delivered = head->received > ledger->delivered ? head->received : ledger->delivered;
    pass_delivered(ledger);
    while (ledger->forgotten < head->received &&
           (!head->keep_from || ledger->forgotten + 1 < head->keep_from))
        forget_oldest(ledger);
    if (ledger->kept > MW_WINDOW)
        shrink_delivered(ledger);
    *is_new = !head->number || head->number > ledger->received;
    if (head->number > ledger->received) {
        ledger->received++;
        ledger->untold += size;
        ledger->must_tell |= !ledger->vouches && has_much_untold(ledger);
    }
    return MW_OK;
}

void mw_ledger_recall(mw_ledger *ledger, mw_outbox *batches) {
    for (mw_parcel *parcel = ledger->oldest; parcel; parcel = parcel->next_kept)
        mw_outbox_add_parcel(batches, parcel);
    while (ledger->outbox.first)
        mw_outbox_add_parcel(batches, mw_outbox_take(&ledger->outbox));
    batches->failed |= ledger->outbox.failed;
    *ledger = (mw_ledger){.limit = ledger->limit, .vouches = ledger->vouches};
}

void mw_ledger_rewind(mw_ledger *ledger) {
    ledger->unwritten = ledger->oldest;
    ledger->written = ledger->forgotten;
    pass_delivered(ledger);
    ledger->must_tell = true;
}

void mw_ledger_clear(mw_ledger *ledger) {
    while (ledger->oldest)
        forget_oldest(ledger);
    mw_outbox_clear(&ledger->outbox);
}
