/* Link's batches on a lane, each cut into records. */
#ifndef MW_SERVER_CHANNEL_BATCHES_H
#define MW_SERVER_CHANNEL_BATCHES_H

#include "api/vector.h"
#include "server/channel/lane.h"

/* Writes what fits from `*offset` on. True when the batch is all there, and `*offset` is 0 again.
 */
bool mw_lane_write_batch(mw_lane *lane, const mw_vector *batch, size_t *offset);

/* Adds what has come to `batch`, and gives MW_PEEK_RECORD once that is whole. The caller then
 * empties it. One that there is no memory for counts as corrupt. */
mw_peek mw_lane_read_batch(mw_lane *lane, mw_vector *batch);

#endif
