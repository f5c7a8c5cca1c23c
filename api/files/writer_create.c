#include "api/files/npy.h"
#include "api/files/positioned.h"
#include "api/files/safetensors.h"
#include "api/files/writer.h"
#include "api/status.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* No file system holds so much, and a header can be added to it without overflow. */
#define ELEMENT_BYTES_MAX ((size_t)1 << 56)

static mw_status measure(const mw_named_array *tensors, size_t count, size_t *total,
                         mw_error *err) {
    if (count && !tensors)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%zu tensors are at NULL", count);
    *total = 0;
    for (size_t i = 0; i < count; i++) {
        size_t bytes;
        mw_status status = mw_array_bytes(&tensors[i].array, &bytes, err);
        if (status != MW_OK)
            return MW_FAIL(err, status, "tensor number %zu: %s", i, err ? err->message : "");
        *total += bytes;
        if (*total > ELEMENT_BYTES_MAX)
            return MW_FAIL(err, MW_TOO_LARGE, "the tensors have more bytes than a file can hold");
    }
    return MW_OK;
}

static mw_status build_header(const char *path, const mw_named_array *tensors, size_t count,
                              const mw_value *metadata, mw_vector *header, mw_error *err) {
    if (mw_value_kind(metadata) != MW_NULL && mw_value_kind(metadata) != MW_MAP)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the metadata is not a map");
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".npy") == 0)
        return mw_npy_build_header(tensors, count, metadata, header, err);
    if (extension && strcasecmp(extension, ".safetensors") == 0)
        return mw_safetensors_build_header(tensors, count, metadata, header, err);
    return MW_FAIL(err, MW_INVALID_ARGUMENT,
                   "its name must end in .npy or .safetensors, to choose the format");
}

/* Makes a draft of the full size, with the header and a hole for the elements. */
static mw_status lay_out(mw_tensor_writer *writer, const mw_vector *header, size_t element_bytes,
                         mw_error *err) {
    MW_TRY(mw_draft_create(&writer->draft, writer->path, err));
    MW_TRY(mw_write_at(writer->draft.fd, 0, header->data, (int64_t)header->size, err));
    if (ftruncate(writer->draft.fd, (off_t)(header->size + element_bytes)) != 0)
        return MW_FAIL_CAUSE(err);
    return MW_OK;
}

static mw_status start_draft(mw_tensor_writer *writer, const mw_named_array *tensors, size_t count,
                             const mw_value *metadata, mw_error *err) {
    size_t element_bytes;
    mw_vector header = {0};
    MW_TRY(measure(tensors, count, &element_bytes, err));
    mw_status status = build_header(writer->path, tensors, count, metadata, &header, err);
    if (status == MW_OK)
        status = lay_out(writer, &header, element_bytes, err);
    mw_vector_clear(&header);
    return status;
}

static mw_status allocate(const char *path, mw_tensor_writer **writer, mw_error *err) {
    *writer = NULL;
    if (!path)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the path of a tensor file is NULL");
    size_t path_size = strlen(path) + 1;
    *writer = calloc(1, sizeof **writer + path_size);
    if (!*writer)
        return MW_FAIL_MEMORY(err);
    (*writer)->draft = MW_DRAFT_NONE;
    pthread_mutex_init(&(*writer)->lock, NULL);
    memcpy((*writer)->path, path, path_size);
    return MW_OK;
}

/* Every writer learns the layout by reading the draft's header. So those that share a draft agree,
 * and none makes a file that a reader would refuse. `status` is that of getting the draft. */
static mw_status adopt_draft(mw_tensor_writer **writer, mw_status status, mw_error *err) {
    if (status == MW_OK)
        status = mw_catalog_read(&(*writer)->catalog, (*writer)->draft.fd, err);
    if (mw_blame_file(status, "write", (*writer)->path, err) != MW_OK) {
        mw_tensor_writer_destroy(*writer);
        *writer = NULL;
    }
    return status;
}

mw_status mw_tensor_writer_create(const char *path, const mw_named_array *tensors, size_t count,
                                  const mw_value *metadata, mw_tensor_writer **writer,
                                  mw_error *err) {
    MW_TRY(allocate(path, writer, err));
    return adopt_draft(writer, start_draft(*writer, tensors, count, metadata, err), err);
}

mw_status mw_tensor_writer_join(const char *draft, mw_tensor_writer **writer, mw_error *err) {
    MW_TRY(allocate(draft, writer, err));
    return adopt_draft(writer, mw_draft_join(&(*writer)->draft, draft, err), err);
}

const char *mw_tensor_writer_get_draft(const mw_tensor_writer *writer) {
    return writer->draft.path;
}

void mw_tensor_writer_destroy(mw_tensor_writer *writer) {
    if (!writer)
        return;
    mw_draft_clear(&writer->draft);
    mw_catalog_clear(&writer->catalog);
    mw_coverage_clear(&writer->written);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

mw_status mw_tensor_file_save(const char *path, const mw_named_array *tensors, size_t count,
                              const mw_value *metadata, mw_error *err) {
    mw_tensor_writer *writer;
    MW_TRY(mw_tensor_writer_create(path, tensors, count, metadata, &writer, err));
    mw_status status = MW_OK;
    for (size_t i = 0; status == MW_OK && i < count; i++)
        status = mw_tensor_writer_write(writer, i, 0, writer->catalog.entries[i].elements,
                                        tensors[i].array.data, err);
    if (status == MW_OK)
        status = mw_tensor_writer_finish(writer, err);
    mw_tensor_writer_destroy(writer);
    return status;
}
