/* Reads ahead in a column-major tensor.
 *
 * A row of a tall one has its elements far apart, so by itself it costs a system call for each, and
 * a band of a hundred rows costs no more calls. So when a small range goes on from where the last
 * one ended, a whole band is read and kept. */
#ifndef MW_API_FILES_READ_AHEAD_H
#define MW_API_FILES_READ_AHEAD_H

#include "api/files/catalog.h"

#include <pthread.h>

/* It serves one tensor, as only a .npy can be column-major. The lock guards the rest. */
typedef struct mw_read_ahead {
    pthread_mutex_t lock;
    uint8_t *band;
    int64_t first, count; /* the elements in the band */
    int64_t next;         /* where the last range ended */
} mw_read_ahead;

#define MW_READ_AHEAD_EMPTY ((mw_read_ahead){.lock = PTHREAD_MUTEX_INITIALIZER, .next = -1})

void mw_read_ahead_clear(mw_read_ahead *ahead);

/* Does what mw_gather_range does, for any tensor and on any thread. */
MW_CHECK mw_status mw_read_ahead_gather(mw_read_ahead *ahead, int fd, const mw_catalog_entry *entry,
                                        int64_t first, int64_t count, uint8_t *data, mw_error *err);

#endif
