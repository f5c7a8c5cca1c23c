#include "server/agent/overflow.h"

#include <string.h>

enum {
    WORTH_SHARING = 1024
};

/* Without a blob, the payload follows the entry, which is therefore not aligned. */
typedef struct entry {
    mw_record record;
    mw_blob *blob;
    size_t offset;
} entry;

static void count(mw_overflow *overflow, const mw_record *record, bool added) {
    size_t size = sizeof *record + record->size;
    overflow->bytes += added ? size : 0 - size;
    if (overflow->total)
        *overflow->total += added ? size : 0 - size;
}

/* With no channel, the records are dropped. */
static void move(mw_overflow *overflow, mw_lane *channel) {
    while (overflow->oldest || (overflow->oldest = mw_outbox_take(&overflow->entries))) {
        const mw_vector *entries = &overflow->oldest->buffer;
        while (overflow->moved < entries->size) {
            entry next;
            memcpy(&next, entries->data + overflow->moved, sizeof next);
            const uint8_t *payload = next.blob ? next.blob->data + next.offset
                                               : entries->data + overflow->moved + sizeof next;
            if (channel && !mw_lane_write(channel, &next.record, payload))
                return;
            overflow->moved += sizeof next + (next.blob ? 0 : next.record.size);
            count(overflow, &next.record, false);
            mw_blob_destroy(next.blob);
        }
        mw_parcel_destroy(overflow->oldest);
        overflow->oldest = NULL;
        overflow->moved = 0;
    }
}

void mw_overflow_move(mw_overflow *overflow, mw_lane *channel) {
    move(overflow, channel);
}

void mw_overflow_clear(mw_overflow *overflow) {
    move(overflow, NULL);
}

/* NULL if the payload is not to be shared, or cannot be. */
static mw_blob *share(mw_payload *payload) {
    if (!payload->shared && payload->for_several && payload->bytes.size >= WORTH_SHARING &&
        (payload->shared = mw_blob_create(payload->bytes.size)))
        memcpy(payload->shared->data, payload->bytes.data, payload->bytes.size);
    return payload->shared;
}

bool mw_overflow_write(mw_overflow *overflow, mw_lane *channel, const mw_record *record,
                       mw_payload *payload, size_t offset) {
    const uint8_t *data = record->size ? payload->bytes.data + offset : NULL;
    move(overflow, channel);
    if (!overflow->oldest && !overflow->entries.failed && mw_lane_write(channel, record, data))
        return true;
    entry next = {*record, share(payload), offset};
    uint8_t *room =
        mw_outbox_extend(&overflow->entries, sizeof next + (next.blob ? 0 : record->size));
    if (!room)
        return false;
    memcpy(room, &next, sizeof next);
    if (next.blob)
        mw_blob_copy(next.blob);
    else if (data)
        memcpy(room + sizeof next, data, record->size);
    count(overflow, record, true);
    return true;
}
