#include "api/files/writer.h"

#include "api/files/positioned.h"

#include <string.h>

/* Every public function ends here, so this is also where an I/O error breaks the writer. */
static mw_status conclude(mw_tensor_writer *writer, mw_status status, mw_error *err) {
    if (status == MW_IO_ERROR)
        writer->broken = true;
    return mw_blame_file(status, "write", writer->path, err);
}

static mw_status check_open(const mw_tensor_writer *writer, mw_error *err) {
    if (writer->finished)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is already finished");
    if (writer->broken)
        return MW_FAIL(err, MW_IO_ERROR, "an earlier write to it failed");
    return MW_OK;
}

static mw_status note_written(mw_tensor_writer *writer, mw_stretch stretch, mw_error *err) {
    pthread_mutex_lock(&writer->lock);
    mw_status status = mw_coverage_add(&writer->written, stretch, err);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

/* Other programs' arithmetic goes wrong on a boolean that is neither 0 nor 1. */
static mw_status write_booleans(int fd, int64_t offset, const uint8_t *data, int64_t count,
                                mw_error *err) {
    enum {
        PIECE = 16 << 10
    };
    uint8_t piece[PIECE];
    for (int64_t done = 0; done < count; done += PIECE) {
        int64_t size = count - done < PIECE ? count - done : PIECE;
        for (int64_t i = 0; i < size; i++)
            piece[i] = data[done + i] != 0;
        MW_TRY(mw_write_at(fd, offset + done, piece, size, err));
    }
    return MW_OK;
}

static mw_status write_run(mw_tensor_writer *writer, const mw_catalog_entry *entry, int64_t first,
                           int64_t count, const uint8_t *data, mw_error *err) {
    int64_t width = mw_catalog_entry_width(entry), offset = entry->begin + first * width;
    MW_TRY(entry->array.dtype == MW_BOOL8
               ? write_booleans(writer->draft.fd, offset, data, count, err)
               : mw_write_at(writer->draft.fd, offset, data, count * width, err));
    return note_written(writer, (mw_stretch){offset, offset + count * width}, err);
}

static mw_status write_range(mw_tensor_writer *writer, size_t index, int64_t first, int64_t count,
                             const void *data, mw_error *err) {
    const mw_catalog_entry *entry;
    MW_TRY(check_open(writer, err));
    MW_TRY(mw_catalog_get_range(&writer->catalog, index, first, count, data, &entry, err));
    return count ? write_run(writer, entry, first, count, data, err) : MW_OK;
}

mw_status mw_tensor_writer_write(mw_tensor_writer *writer, size_t index, int64_t first,
                                 int64_t count, const void *data, mw_error *err) {
    return conclude(writer, write_range(writer, index, first, count, data, err), err);
}

/* How many of a block's elements at a time are neighbours in the tensor too. */
static int64_t run_length(const mw_array *array, const int64_t *sizes) {
    int64_t run = 1;
    for (size_t dim = array->dims; dim-- > 0;) {
        run *= sizes[dim];
        if (sizes[dim] != array->sizes[dim])
            break;
    }
    return run;
}

/* The place in the tensor of the block's element number `element`. */
static int64_t locate(const mw_array *array, const int64_t *starts, const int64_t *sizes,
                      int64_t element) {
    int64_t place = 0, step = 1;
    for (size_t dim = array->dims; dim-- > 0;) {
        place += (starts[dim] + element % sizes[dim]) * step;
        element /= sizes[dim];
        step *= array->sizes[dim];
    }
    return place;
}

static mw_status write_block(mw_tensor_writer *writer, size_t index, const int64_t *starts,
                             const int64_t *sizes, const uint8_t *data, mw_error *err) {
    const mw_catalog_entry *entry;
    MW_TRY(check_open(writer, err));
    MW_TRY(mw_catalog_get_block(&writer->catalog, index, starts, sizes, data, &entry, err));
    int64_t count = mw_catalog_entry_count(entry, sizes);
    int64_t run = count ? run_length(&entry->array, sizes) : 0;
    for (int64_t done = 0; done < count; done += run)
        MW_TRY(write_run(writer, entry, locate(&entry->array, starts, sizes, done), run,
                         data + done * mw_catalog_entry_width(entry), err));
    return MW_OK;
}

mw_status mw_tensor_writer_write_block(mw_tensor_writer *writer, size_t index,
                                       const int64_t *starts, const int64_t *sizes,
                                       const void *data, mw_error *err) {
    return conclude(writer, write_block(writer, index, starts, sizes, data, err), err);
}

static mw_status check_complete(mw_tensor_writer *writer, mw_error *err) {
    mw_coverage_merge(&writer->written);
    for (size_t i = 0; i < writer->catalog.count; i++) {
        const mw_catalog_entry *entry = &writer->catalog.entries[i];
        int64_t width = mw_catalog_entry_width(entry);
        mw_stretch gap;
        if (mw_coverage_find_gap(&writer->written, (mw_stretch){entry->begin, entry->end}, &gap))
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "elements %lld to %lld of tensor \"%.200s\" are unwritten",
                           (long long)((gap.begin - entry->begin) / width),
                           (long long)((gap.end - entry->begin - 1) / width), entry->name);
    }
    return MW_OK;
}

static mw_status finish(mw_tensor_writer *writer, mw_error *err) {
    MW_TRY(check_open(writer, err));
    if (!writer->draft.target)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "only the writer that created it can finish it: send that one a receipt");
    MW_TRY(check_complete(writer, err));
    MW_TRY(mw_draft_flush(&writer->draft, err));
    MW_TRY(mw_draft_publish(&writer->draft, err));
    writer->finished = true;
    return MW_OK;
}

mw_status mw_tensor_writer_finish(mw_tensor_writer *writer, mw_error *err) {
    return conclude(writer, finish(writer, err), err);
}

/* The draft's name, and the stretches that were written as a matrix of two columns. */
#define RECEIPT "{draft: s, written: T}"

static mw_status create_receipt(mw_tensor_writer *writer, mw_value **receipt, mw_error *err) {
    MW_TRY(check_open(writer, err));
    MW_TRY(mw_draft_flush(&writer->draft, err));
    mw_coverage_merge(&writer->written);
    mw_array written = {
        MW_INT64, 2, {(int64_t)writer->written.count, 2}, writer->written.stretches};
    return mw_value_create(receipt, err, RECEIPT, mw_draft_get_name(&writer->draft), &written);
}

mw_status mw_tensor_writer_create_receipt(mw_tensor_writer *writer, mw_value **receipt,
                                          mw_error *err) {
    *receipt = NULL;
    /* Held over the flush, so that the receipt lists nothing that was written after it. */
    pthread_mutex_lock(&writer->lock);
    mw_status status = create_receipt(writer, receipt, err);
    pthread_mutex_unlock(&writer->lock);
    return conclude(writer, status, err);
}

static bool lists_stretches(const mw_array *written) {
    if (written->dtype != MW_INT64 || written->dims != 2 || written->sizes[1] != 2)
        return false;
    const mw_stretch *stretches = written->data;
    for (int64_t i = 0; i < written->sizes[0]; i++)
        if (stretches[i].begin < 0 || stretches[i].begin >= stretches[i].end)
            return false;
    return true;
}

static mw_status accept_receipt(mw_tensor_writer *writer, const mw_value *receipt, mw_error *err) {
    const char *name;
    mw_array written;
    MW_TRY(check_open(writer, err));
    if (mw_value_read(receipt, NULL, RECEIPT, &name, &written) != MW_OK ||
        !lists_stretches(&written))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the value is not a writer's receipt");
    if (strcmp(name, mw_draft_get_name(&writer->draft)) != 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the receipt is for another draft");
    const mw_stretch *stretches = written.data;
    for (int64_t i = 0; i < written.sizes[0]; i++)
        MW_TRY(note_written(writer, stretches[i], err));
    return MW_OK;
}

mw_status mw_tensor_writer_accept_receipt(mw_tensor_writer *writer, const mw_value *receipt,
                                          mw_error *err) {
    return conclude(writer, accept_receipt(writer, receipt, err), err);
}
