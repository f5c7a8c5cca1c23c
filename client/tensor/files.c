/* Between shards and blocks of files. A whole tensor is the block that has all of it. */
#include "api/status.h"
#include "client/tensor/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct place {
    mw_tensor_file *file; /* or else */
    mw_tensor_writer *writer;
    size_t index;
    mw_dtype dtype;
    size_t dims;
    const mw_block *block;
} place;

/* Moves a range of the block's elements, as the few blocks of the file that it consists of. */
static mw_status move_range(const place *self, int64_t first, int64_t count, uint8_t *data,
                            mw_error *err) {
    for (int64_t done = 0; done < count;) {
        mw_block part;
        uint8_t *at = data + (size_t)done * mw_dtype_size(self->dtype);
        done += mw_block_cut(self->dims, self->block->sizes, first + done, count - done, &part);
        for (size_t dim = 0; dim < self->dims; dim++)
            part.starts[dim] += self->block->starts[dim];
        MW_TRY(self->file ? mw_tensor_file_read_block(self->file, self->index, part.starts,
                                                      part.sizes, at, err)
                          : mw_tensor_writer_write_block(self->writer, self->index, part.starts,
                                                         part.sizes, at, err));
    }
    return MW_OK;
}

static mw_status read_range(void *context, int64_t first, int64_t count, void *data,
                            mw_error *err) {
    return move_range(context, first, count, data, err);
}

static mw_status write_range(void *context, const mw_array *shard, int64_t first, int64_t count,
                             const void *data, mw_error *err) {
    const place *self = context;
    if (shard->dtype != self->dtype || shard->dims != self->dims ||
        memcmp(shard->sizes, self->block->sizes, self->dims * sizeof *shard->sizes) != 0)
        return MW_FAIL(err, MW_WRONG_SHAPE, "the shard does not fit its block of the file");
    return move_range(self, first, count, (uint8_t *)data, err);
}

static mw_status check_source(const mw_tensor *tensor, const mw_tensor_file *file, size_t index,
                              const mw_block *block, mw_array *stored, mw_error *err) {
    MW_TRY(mw_tensor_describe(tensor, NULL, err));
    MW_TRY(mw_tensor_file_describe(file, index, stored, err));
    if (stored->dtype != tensor->symbol.layout.dtype)
        return MW_FAIL(err, MW_WRONG_DTYPE, "the file has %s, and the tensor is %s",
                       mw_dtype_name(stored->dtype), mw_dtype_name(tensor->symbol.layout.dtype));
    for (size_t dim = 0; dim < stored->dims; dim++)
        if (block->starts[dim] < 0 || block->sizes[dim] < 0 ||
            block->sizes[dim] > stored->sizes[dim] - block->starts[dim])
            return MW_FAIL(err, MW_WRONG_SHAPE,
                           "the block is not within the %" PRId64 " of the file's dimension %zu",
                           stored->sizes[dim], dim);
    return MW_OK;
}

mw_tensor *mw_scope_put_block(mw_scope *scope, const mw_operation *origin, mw_tensor *tensor,
                              const char *on, mw_tensor_file *file, size_t index,
                              const mw_block *block) {
    mw_array stored;
    mw_error err;
    if (check_source(tensor, file, index, block, &stored, &err) != MW_OK)
        return mw_scope_refuse(scope, origin, &err);
    place source = {file, NULL, index, stored.dtype, stored.dims, block};
    return mw_scope_put_from(scope, origin, tensor, on, 0,
                             mw_count_elements(stored.dims, block->sizes), read_range, &source);
}

mw_status mw_tensor_fetch_block(const mw_tensor *tensor, const char *at, mw_tensor_writer *writer,
                                size_t index, const mw_block *block, mw_error *err) {
    mw_array shard;
    MW_TRY(mw_tensor_describe(tensor, &shard, err));
    place target = {NULL, writer, index, shard.dtype, shard.dims, block};
    return mw_tensor_read_to(tensor, at, 0, MW_TO_END, write_range, &target, err);
}

static mw_block all_of(const mw_array *array) {
    mw_block block = {0};
    memcpy(block.sizes, array->sizes, array->dims * sizeof *array->sizes);
    return block;
}

static mw_status find(const mw_tensor_file *file, const char *name, size_t *index, mw_array *stored,
                      mw_error *err) {
    if (!file)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the file is NULL");
    MW_TRY(mw_tensor_file_find(file, name, index, err));
    return mw_tensor_file_describe(file, *index, stored, err);
}

mw_tensor *mw_scope_load_from(mw_scope *scope, mw_tensor_file *opened, const char *name,
                              const char *file, uint32_t line) {
    mw_operation load = {.name = "load", .file = file, .line = line};
    mw_array stored;
    size_t index;
    mw_error err;
    if (find(opened, name, &index, &stored, &err) != MW_OK)
        return mw_scope_refuse(scope, &load, &err);
    mw_tensor *tensor = mw_scope_add_zeros(scope, &load, &stored, 0);
    if (tensor->failed)
        return tensor;
    mw_block block = all_of(&stored);
    mw_tensor *outcome = mw_scope_put_block(scope, &load, tensor, NULL, opened, index, &block);
    if (outcome != tensor)
        mw_tensor_drop(tensor);
    return outcome;
}

mw_tensor *mw_scope_load(mw_scope *scope, const char *path, const char *name, const char *file,
                         uint32_t line) {
    mw_tensor_file *opened;
    mw_error err;
    if (mw_tensor_file_open(path, &opened, &err) != MW_OK)
        return mw_scope_refuse(scope, &(mw_operation){.name = "load", .file = file, .line = line},
                               &err);
    mw_tensor *tensor = mw_scope_load_from(scope, opened, name, file, line);
    mw_tensor_file_destroy(opened);
    return tensor;
}

static mw_status save(const char *path, const mw_named_tensor *tensors, mw_named_array *declared,
                      size_t count, const mw_value *metadata, mw_error *err) {
    mw_tensor_writer *writer;
    for (size_t i = 0; i < count; i++) {
        declared[i].name = tensors[i].name;
        MW_TRY(mw_tensor_describe(tensors[i].tensor, &declared[i].array, err));
    }
    MW_TRY(mw_tensor_writer_create(path, declared, count, metadata, &writer, err));
    mw_status status = MW_OK;
    for (size_t i = 0; i < count && status == MW_OK; i++) {
        mw_block block = all_of(&declared[i].array);
        status = mw_tensor_fetch_block(tensors[i].tensor, tensors[i].at, writer, i, &block, err);
    }
    if (status == MW_OK)
        status = mw_tensor_writer_finish(writer, err);
    mw_tensor_writer_destroy(writer);
    return status;
}

mw_status mw_tensors_save(const char *path, const mw_named_tensor *tensors, size_t count,
                          const mw_value *metadata, mw_error *err) {
    if (count && !tensors)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the tensors are NULL");
    mw_named_array *declared = calloc(count ? count : 1, sizeof *declared);
    if (!declared)
        return MW_FAIL_MEMORY(err);
    mw_status status = save(path, tensors, declared, count, metadata, err);
    free(declared);
    return status;
}
