/* Tensors in .npy and .safetensors files, whole or in parts.
 *
 * In memory, elements are always row-major and little-endian, and need no alignment. A range is
 * `count` elements from the `first`, in that order. A block is `sizes[d]` indices from `starts[d]`
 * in each dimension d, and is dense in memory.
 *
 * Every error names the file. Its code is one of these, or MW_NO_MEMORY:
 *
 *     MW_IO_ERROR            the system refused, or the file shrank while it was open
 *     MW_INVALID_ARGUMENT    the file is damaged or of another format, or the call is wrong
 *     MW_UNSUPPORTED         Milkweed, or the format being written, cannot hold such a tensor
 *     MW_NOT_FOUND           no tensor has that name
 *     MW_TOO_LARGE           one of the limits below, or that of a value, is passed
 *     MW_WRONG_DTYPE, MW_WRONG_SHAPE    an array to be written makes no sense
 */
#ifndef MILKWEED_TENSOR_FILE_H
#define MILKWEED_TENSOR_FILE_H

#include <milkweed/value.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes of a header, and the JSON values in one. A matrix takes eight values. */
#define MW_NPY_HEADER_MAX (1 << 20)
#define MW_SAFETENSORS_HEADER_MAX 100000000
#define MW_SAFETENSORS_ITEMS_MAX (1 << 20)

/* The written stretches of a file that a writer keeps track of. Those that touch count as one. */
#define MW_WRITTEN_STRETCHES_MAX (1 << 22)

/* An open file. Any number of threads may use it at once. */
typedef struct mw_tensor_file mw_tensor_file;

/* Tells the format from the contents, and checks the whole header against the file's size. */
MW_API MW_CHECK mw_status mw_tensor_file_open(const char *path, mw_tensor_file **file,
                                              mw_error *err);
MW_API void mw_tensor_file_destroy(mw_tensor_file *file);

/* Tensors are numbered in the header's order. A name is UTF-8: "" in a .npy, and NULL past the last
 * tensor. The metadata is a map of strings, which may be empty. */
MW_API size_t mw_tensor_file_count(const mw_tensor_file *file);
MW_API const char *mw_tensor_file_get_name(const mw_tensor_file *file, size_t index);
MW_API const mw_value *mw_tensor_file_get_metadata(const mw_tensor_file *file);

/* A NULL name finds the tensor of a file that has only one. */
MW_API MW_CHECK mw_status mw_tensor_file_find(const mw_tensor_file *file, const char *name,
                                              size_t *index, mw_error *err);

/* Gives the dtype and sizes, with NULL data. For a tensor whose dtype Milkweed lacks, or with too
 * many dimensions, this and the reads are MW_UNSUPPORTED, and the message says what it has. */
MW_API MW_CHECK mw_status mw_tensor_file_describe(const mw_tensor_file *file, size_t index,
                                                  mw_array *array, mw_error *err);

/* Read a range, a block, or the whole tensor. A failure may leave `data` partly overwritten. */
MW_API MW_CHECK mw_status mw_tensor_file_read(mw_tensor_file *file, size_t index, int64_t first,
                                              int64_t count, void *data, mw_error *err);
MW_API MW_CHECK mw_status mw_tensor_file_read_block(mw_tensor_file *file, size_t index,
                                                    const int64_t *starts, const int64_t *sizes,
                                                    void *data, mw_error *err);
MW_API MW_CHECK mw_status mw_tensor_file_read_value(mw_tensor_file *file, size_t index,
                                                    mw_value **value, mw_error *err);

/* Opens the file, finds the tensor and reads it whole. */
MW_API MW_CHECK mw_status mw_tensor_file_load(const char *path, const char *name, mw_value **value,
                                              mw_error *err);

typedef struct mw_named_array {
    const char *name; /* UTF-8; ignored for a .npy */
    mw_array array;
} mw_named_array;

/* Creates a writer, writes the arrays whole and finishes. */
MW_API MW_CHECK mw_status mw_tensor_file_save(const char *path, const mw_named_array *tensors,
                                              size_t count, const mw_value *metadata,
                                              mw_error *err);

/* A file in the making. It is a draft in the same folder until it is finished, so whatever is at
 * the path stays whole. Threads may write at once, but nothing may overlap finish or destroy. */
typedef struct mw_tensor_writer mw_tensor_writer;

/* Declares the tensors, which keep their indices; their data is ignored. The metadata is a map of
 * strings, or NULL. The path ends in .safetensors or .npy. A .npy holds one tensor, no metadata and
 * no bfloat16. */
MW_API MW_CHECK mw_status mw_tensor_writer_create(const char *path, const mw_named_array *tensors,
                                                  size_t count, const mw_value *metadata,
                                                  mw_tensor_writer **writer, mw_error *err);

/* If the writer made the draft and has not finished it, this removes it. */
MW_API void mw_tensor_writer_destroy(mw_tensor_writer *writer);

/* Write a range or a block, in any order and as often as wanted. After MW_IO_ERROR every later call
 * fails too, as nobody knows what the draft holds. */
MW_API MW_CHECK mw_status mw_tensor_writer_write(mw_tensor_writer *writer, size_t index,
                                                 int64_t first, int64_t count, const void *data,
                                                 mw_error *err);
MW_API MW_CHECK mw_status mw_tensor_writer_write_block(mw_tensor_writer *writer, size_t index,
                                                       const int64_t *starts, const int64_t *sizes,
                                                       const void *data, mw_error *err);

/* Flushes the draft to the disk and renames it to the path. If elements are unwritten it fails with
 * MW_INVALID_ARGUMENT, naming the first, and may be called again once they are written. */
MW_API MW_CHECK mw_status mw_tensor_writer_finish(mw_tensor_writer *writer, mw_error *err);

/* Processes that share a file system can each write their part of one file. The creator hands out
 * the draft's absolute path. Each of the others joins, writes, and sends back a receipt, whose
 * making flushes its writes; then it writes no more. The creator accepts the receipts and finishes.
 */
MW_API const char *mw_tensor_writer_get_draft(const mw_tensor_writer *writer);
MW_API MW_CHECK mw_status mw_tensor_writer_join(const char *draft, mw_tensor_writer **writer,
                                                mw_error *err);
MW_API MW_CHECK mw_status mw_tensor_writer_create_receipt(mw_tensor_writer *writer,
                                                          mw_value **receipt, mw_error *err);
MW_API MW_CHECK mw_status mw_tensor_writer_accept_receipt(mw_tensor_writer *writer,
                                                          const mw_value *receipt, mw_error *err);

#ifdef __cplusplus
}
#endif
#endif
