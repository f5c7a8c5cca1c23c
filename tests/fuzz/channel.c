/* The agent's end of a lane whose memory a proc writes as it likes. The input is pairs of a place
 * and a byte to put there. Whatever is in it, no record is larger than the agent's buffer. */
#include "server/channel/batches.h"
#include "target.h"

#include <unistd.h>

enum {
    NEAR = 1024 /* the positions and first records of a ring are within this of its start */
};

static void read_records(mw_lane *lane) {
    static uint8_t payload[MW_PAYLOAD_MAX];
    mw_record record;
    for (int i = 0; i < 64 && mw_lane_peek(lane, &record) == MW_PEEK_RECORD; i++) {
        MUST(record.size <= sizeof payload);
        mw_lane_take(lane, &record, payload);
        mw_lane_write(lane, &record, payload);
    }
}

static void read_batches(mw_lane *lane) {
    mw_vector batch = {0};
    for (int i = 0; i < 64 && mw_lane_read_batch(lane, &batch) == MW_PEEK_RECORD; i++)
        batch.size = 0;
    mw_vector_clear(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mw_lane agent, actor;
    int memory;
    MUST(mw_lane_create(&agent, &memory, NULL) == MW_OK);
    MUST(mw_lane_attach(&actor, memory, dup(agent.bell), NULL) == MW_OK);
    close(memory);
    for (int i = 0; i < 4; i++)
        MUST(mw_lane_write(&actor, &(mw_record){8, MW_RECORD_BATCH, .total = 16}, "a record"));
    for (size_t i = 1; i + 2 < size; i += 3) {
        size_t ring = data[i] >> 7 ? 512 * MW_KIB : 0;
        ((uint8_t *)actor.memory)[ring + (size_t)(data[i] << 8 | data[i + 1]) % NEAR] = data[i + 2];
    }
    (size && data[0] & 1 ? read_batches : read_records)(&agent);
    mw_lane_close(&actor);
    mw_lane_close(&agent);
    return 0;
}
