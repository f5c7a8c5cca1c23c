#include "api/files/npy.h"

#include "api/files/npy_dictionary.h"
#include "api/files/positioned.h"
#include "api/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAGIC_SIZE = sizeof MW_NPY_MAGIC - 1,
    LENGTH_AT = MAGIC_SIZE + 2,
    ALIGNMENT = 64,
};

static const char *const codes[] = {
    [MW_FLOAT32] = "f4", [MW_FLOAT64] = "f8", [MW_FLOAT16] = "f2", [MW_INT32] = "i4",
    [MW_INT64] = "i8",   [MW_UINT8] = "u1",   [MW_BOOL8] = "b1",
};

/* A code is a kind's letter and a number of bytes. */
static const struct {
    const char *name;
    char letter;
    bool named_with_bits;
} kinds[] = {
    {"int", 'i', true},     {"uint", 'u', true},        {"float", 'f', true},
    {"complex", 'c', true}, {"void", 'V', true},        {"object", 'O', false},
    {"bytes", 'S', false},  {"datetime64", 'M', false}, {"timedelta64", 'm', false},
    {"str", 'U', false},
};

static mw_status refuse_dtype(const char *descr, const char *code, mw_error *err) {
    char name[32] = "unknown";
    long bytes = *code ? strtol(code + 1, NULL, 10) : 0;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (kinds[i].letter != *code)
            continue;
        if (kinds[i].named_with_bits && bytes > 0 && bytes < 1000)
            snprintf(name, sizeof name, "%s%ld", kinds[i].name, 8 * bytes);
        else
            snprintf(name, sizeof name, "%s", kinds[i].name);
    }
    /* NumPy saves the bfloat16 of ml_dtypes so, and any other two opaque bytes too. */
    const char *advice = strcmp(code, "V2") == 0
                             ? "if it is bfloat16, which .npy cannot name, save it as .safetensors"
                             : "convert the array with astype";
    return MW_FAIL(err, MW_UNSUPPORTED, "its dtype is %s ('%s'), which Milkweed lacks: %s", name,
                   descr, advice);
}

static mw_status decode_descr(const char *descr, mw_catalog_entry *entry, mw_error *err) {
    const char *code = *descr && strchr("<>|=", *descr) ? descr + 1 : descr;
    entry->big_endian = *descr == '>';
    for (size_t dtype = 0; dtype < sizeof codes / sizeof *codes; dtype++)
        if (codes[dtype] && strcmp(code, codes[dtype]) == 0) {
            entry->array.dtype = (mw_dtype)dtype;
            return MW_OK;
        }
    return refuse_dtype(descr, code, err);
}

/* Finds where the dictionary lies. */
static mw_status read_preamble(int fd, int64_t size, int64_t *begin, int64_t *end, mw_error *err) {
    uint8_t version[2];
    MW_TRY(mw_read_at(fd, MAGIC_SIZE, version, sizeof version, err));
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return MW_FAIL(err, MW_UNSUPPORTED, "its .npy version is %d.%d, not 1.0, 2.0 or 3.0",
                       version[0], version[1]);
    uint32_t length = 0;
    *begin = LENGTH_AT + (version[0] == 1 ? 2 : 4);
    if (*begin <= size)
        MW_TRY(mw_read_at(fd, LENGTH_AT, &length, *begin - LENGTH_AT, err));
    *end = *begin + length;
    if (*end > size)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "it is truncated: its header ends at byte %lld, but the file at %lld",
                       (long long)*end, (long long)size);
    if (length > MW_NPY_HEADER_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "its header of %u bytes is over the limit of %d", length,
                       MW_NPY_HEADER_MAX);
    return MW_OK;
}

static mw_status read_dictionary(int fd, int64_t begin, int64_t end, mw_npy_dictionary *dictionary,
                                 mw_error *err) {
    size_t length = (size_t)(end - begin);
    char *text = calloc(length + 1, 1);
    if (!text)
        return MW_FAIL_MEMORY(err);
    mw_status status = mw_read_at(fd, begin, text, end - begin, err);
    if (status == MW_OK)
        status = mw_npy_dictionary_parse(text, length, dictionary, err);
    free(text);
    return status;
}

/* NumPy ignores what follows the elements, but to do so would hide a wrong shape or dtype. */
static mw_status refuse_surplus(int fd, int64_t end, int64_t size, mw_error *err) {
    char next[MAGIC_SIZE] = {0};
    if (size - end >= MAGIC_SIZE)
        MW_TRY(mw_read_at(fd, end, next, MAGIC_SIZE, err));
    if (memcmp(next, MW_NPY_MAGIC, MAGIC_SIZE) == 0)
        return MW_FAIL(err, MW_UNSUPPORTED,
                       "it holds several arrays, one after another: save each to its own file");
    return MW_FAIL(err, MW_INVALID_ARGUMENT,
                   "it has %lld bytes more than its header's shape and dtype account for",
                   (long long)(size - end));
}

static mw_status place_elements(int fd, int64_t size, mw_catalog_entry *entry, mw_error *err) {
    size_t bytes;
    if (mw_array_bytes(&entry->array, &bytes, NULL) != MW_OK)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the sizes in its shape overflow");
    if ((int64_t)bytes > size - entry->begin)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "it is truncated: its shape needs %zu bytes of elements, and it has %lld",
                       bytes, (long long)(size - entry->begin));
    entry->end = entry->begin + (int64_t)bytes;
    entry->elements = (int64_t)bytes / mw_catalog_entry_width(entry);
    return entry->end < size ? refuse_surplus(fd, entry->end, size, err) : MW_OK;
}

mw_status mw_npy_read_header(int fd, int64_t size, mw_catalog *catalog, mw_error *err) {
    mw_catalog_entry *entry = catalog->entries = calloc(1, sizeof *entry);
    if (!entry)
        return MW_FAIL_MEMORY(err);
    catalog->count = 1;
    entry->name = strdup("");
    if (!entry->name)
        return MW_FAIL_MEMORY(err);
    int64_t begin;
    mw_npy_dictionary dictionary;
    MW_TRY(read_preamble(fd, size, &begin, &entry->begin, err));
    MW_TRY(read_dictionary(fd, begin, entry->begin, &dictionary, err));
    entry->array = dictionary.shape;
    entry->column_major = dictionary.fortran_order && dictionary.shape.dims > 1;
    MW_TRY(decode_descr(dictionary.descr, entry, err));
    return place_elements(fd, size, entry, err);
}

static mw_status check_fits(const mw_named_array *tensors, size_t count, const mw_value *metadata,
                            mw_error *err) {
    if (count != 1)
        return MW_FAIL(err, MW_UNSUPPORTED, "a .npy holds one tensor, not %zu: use .safetensors",
                       count);
    if (mw_value_count(metadata))
        return MW_FAIL(err, MW_UNSUPPORTED, "a .npy holds no metadata: use .safetensors");
    size_t dtype = tensors->array.dtype;
    if (dtype >= sizeof codes / sizeof *codes || !codes[dtype])
        return MW_FAIL(err, MW_UNSUPPORTED, "a .npy cannot hold %s: use .safetensors, or cast it",
                       mw_dtype_name(tensors->array.dtype));
    return MW_OK;
}

mw_status mw_npy_build_header(const mw_named_array *tensors, size_t count, const mw_value *metadata,
                              mw_vector *header, mw_error *err) {
    MW_TRY(check_fits(tensors, count, metadata, err));
    const mw_array *array = &tensors->array;
    char text[128 + 21 * MW_ARRAY_DIMS_MAX + ALIGNMENT];
    int used = sprintf(text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                       mw_dtype_size(array->dtype) == 1 ? '|' : '<', codes[array->dtype]);
    for (size_t dim = 0; dim < array->dims; dim++)
        used += sprintf(text + used, "%s%lld", dim ? ", " : "", (long long)array->sizes[dim]);
    used += sprintf(text + used, "%s), }", array->dims == 1 ? "," : "");

    uint16_t length;
    while ((LENGTH_AT + sizeof length + (size_t)used + 1) % ALIGNMENT)
        text[used++] = ' ';
    text[used++] = '\n';
    length = (uint16_t)used;
    mw_vector_append(header, MW_NPY_MAGIC "\1\0", LENGTH_AT);
    mw_vector_append(header, &length, sizeof length);
    mw_vector_append(header, text, length);
    return header->failed ? MW_FAIL_MEMORY(err) : MW_OK;
}
