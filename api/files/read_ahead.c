#include "api/files/read_ahead.h"

#include "api/files/gather.h"
#include "api/status.h"

#include <stdlib.h>
#include <string.h>

enum {
    BAND_SIZE = 16 << 20
};

void mw_read_ahead_clear(mw_read_ahead *ahead) {
    pthread_mutex_destroy(&ahead->lock);
    free(ahead->band);
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static bool holds(const mw_read_ahead *ahead, int64_t element) {
    return element >= ahead->first && element < ahead->first + ahead->count;
}

/* A band is made of whole rows where they fit, as a part of a row costs as many calls as all. */
static mw_status fill_band(mw_read_ahead *ahead, int fd, const mw_catalog_entry *entry,
                           int64_t element, mw_error *err) {
    int64_t width = mw_catalog_entry_width(entry);
    int64_t room = least(BAND_SIZE / width, entry->elements);
    if (!ahead->band)
        ahead->band = malloc((size_t)(room * width));
    if (!ahead->band)
        return MW_FAIL_MEMORY(err);
    int64_t row = 1;
    for (size_t dim = entry->array.dims; dim-- > 0 && row * entry->array.sizes[dim] <= room;)
        row *= entry->array.sizes[dim];
    ahead->first = element - element % row;
    ahead->count = 0;
    int64_t count = least(room - room % row, entry->elements - ahead->first);
    MW_TRY(mw_gather_range(fd, entry, ahead->first, count, ahead->band, err));
    ahead->count = count;
    return MW_OK;
}

static mw_status copy_from_bands(mw_read_ahead *ahead, int fd, const mw_catalog_entry *entry,
                                 int64_t first, int64_t count, uint8_t *data, mw_error *err) {
    int64_t width = mw_catalog_entry_width(entry);
    for (int64_t at = first, end = first + count; at < end;) {
        if (!holds(ahead, at))
            MW_TRY(fill_band(ahead, fd, entry, at, err));
        int64_t part = least(end, ahead->first + ahead->count) - at;
        memcpy(data + (at - first) * width, ahead->band + (at - ahead->first) * width,
               (size_t)(part * width));
        at += part;
    }
    return MW_OK;
}

mw_status mw_read_ahead_gather(mw_read_ahead *ahead, int fd, const mw_catalog_entry *entry,
                               int64_t first, int64_t count, uint8_t *data, mw_error *err) {
    if (!entry->column_major || count * mw_catalog_entry_width(entry) >= BAND_SIZE)
        return mw_gather_range(fd, entry, first, count, data, err);
    pthread_mutex_lock(&ahead->lock);
    bool banded = first == ahead->next || holds(ahead, first);
    ahead->next = first + count;
    mw_status status = banded ? copy_from_bands(ahead, fd, entry, first, count, data, err) : MW_OK;
    pthread_mutex_unlock(&ahead->lock);
    return banded ? status : mw_gather_range(fd, entry, first, count, data, err);
}
