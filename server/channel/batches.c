#include "server/channel/batches.h"

bool mw_lane_write_batch(mw_lane *lane, const mw_vector *batch, size_t *offset) {
    while (*offset < batch->size) {
        size_t left = batch->size - *offset;
        mw_record record = {.kind = MW_RECORD_BATCH,
                            .size = (uint32_t)(left < MW_PAYLOAD_MAX ? left : MW_PAYLOAD_MAX),
                            .total = batch->size};
        if (!mw_lane_write(lane, &record, batch->data + *offset))
            return false;
        *offset += record.size;
    }
    *offset = 0;
    return true;
}

mw_peek mw_lane_read_batch(mw_lane *lane, mw_vector *batch) {
    mw_record record;
    do {
        mw_peek found = mw_lane_peek(lane, &record);
        if (found != MW_PEEK_RECORD)
            return found;
        bool fits = record.size && batch->size + record.size <= record.total &&
                    (lane->side == MW_SIDE_ACTOR || record.total <= MW_MESSAGE_MAX);
        uint8_t *room = fits ? mw_vector_extend(batch, record.size) : NULL;
        if (!room)
            return MW_PEEK_CORRUPT;
        mw_lane_take(lane, &record, room);
    } while (batch->size < record.total);
    return MW_PEEK_RECORD;
}
