#include "api/files/positioned.h"
#include "api/files/safetensors.h"
#include "api/status.h"
#include "api/value.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DAMAGED(err, ...) MW_FAIL((err), MW_INVALID_ARGUMENT, __VA_ARGS__)

/* The dtypes that we lack are here too, so that their tensors can be checked and named. */
static const struct stored_dtype {
    const char *code;
    int bits;
    mw_dtype dtype;
    const char *foreign_name;
} dtypes[] = {
    {"F32", 32, MW_FLOAT32, NULL},   {"F64", 64, MW_FLOAT64, NULL}, {"F16", 16, MW_FLOAT16, NULL},
    {"BF16", 16, MW_BFLOAT16, NULL}, {"I32", 32, MW_INT32, NULL},   {"I64", 64, MW_INT64, NULL},
    {"U8", 8, MW_UINT8, NULL},       {"BOOL", 8, MW_BOOL8, NULL},   {"I8", 8, 0, "int8"},
    {"I16", 16, 0, "int16"},         {"U16", 16, 0, "uint16"},      {"U32", 32, 0, "uint32"},
    {"U64", 64, 0, "uint64"},        {"C64", 64, 0, "complex64"},   {"F8_E4M3", 8, 0, "float8"},
    {"F8_E5M2", 8, 0, "float8"},     {"F8_E8M0", 8, 0, "float8"},   {"F8_E4M3FNUZ", 8, 0, "float8"},
    {"F8_E5M2FNUZ", 8, 0, "float8"}, {"F6_E2M3", 6, 0, "float6"},   {"F6_E3M2", 6, 0, "float6"},
    {"F4", 4, 0, "float4"},
};

const char *mw_safetensors_code(mw_dtype dtype) {
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        if (dtypes[i].dtype == dtype)
            return dtypes[i].code;
    return NULL;
}

/* The format keeps gaining dtypes, and a new one must not make the other tensors unreadable. */
static struct stored_dtype find_dtype(const char *code) {
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++)
        if (strcmp(dtypes[i].code, code) == 0)
            return dtypes[i];
    return (struct stored_dtype){code, 0, 0, "unknown"};
}

static bool is_size(const json_t *number) {
    return json_is_integer(number) && json_integer_value(number) >= 0;
}

static mw_status decode_shape(const json_t *shape, mw_catalog_entry *entry, mw_error *err) {
    if (!json_is_array(shape))
        return DAMAGED(err, "has no shape");
    entry->array.dims = json_array_size(shape);
    entry->elements = 1;
    for (size_t dim = 0; dim < entry->array.dims; dim++) {
        const json_t *size = json_array_get(shape, dim);
        if (!is_size(size))
            return DAMAGED(err, "has a size that is not a whole number of 0 or more");
        if (__builtin_mul_overflow(entry->elements, json_integer_value(size), &entry->elements) ||
            entry->elements > INT64_MAX / 64)
            return DAMAGED(err, "has sizes that overflow");
        if (dim < MW_ARRAY_DIMS_MAX)
            entry->array.sizes[dim] = json_integer_value(size);
    }
    return MW_OK;
}

static mw_status decode_offsets(const json_t *offsets, int64_t base, mw_catalog_entry *entry,
                                mw_error *err) {
    const json_t *begin = json_array_get(offsets, 0), *end = json_array_get(offsets, 1);
    if (json_array_size(offsets) != 2 || !is_size(begin) || !is_size(end))
        return DAMAGED(err, "needs two data_offsets of 0 or more");
    if (__builtin_add_overflow(base, json_integer_value(begin), &entry->begin) ||
        __builtin_add_overflow(base, json_integer_value(end), &entry->end))
        return DAMAGED(err, "has data_offsets that overflow");
    return entry->end < entry->begin ? DAMAGED(err, "ends before it begins") : MW_OK;
}

static mw_status note_refusal(struct stored_dtype stored, mw_catalog_entry *entry, mw_error *err) {
    char refusal[128];
    if (!stored.dtype)
        snprintf(refusal, sizeof refusal, "the dtype %.32s (%s), which Milkweed lacks", stored.code,
                 stored.foreign_name);
    else if (entry->array.dims > MW_ARRAY_DIMS_MAX)
        snprintf(refusal, sizeof refusal, "%zu dimensions, and Milkweed allows %d",
                 entry->array.dims, MW_ARRAY_DIMS_MAX);
    else
        return MW_OK;
    entry->refusal = strdup(refusal);
    return entry->refusal ? MW_OK : MW_FAIL_MEMORY(err);
}

/* Its messages go on from "tensor NAME". */
static mw_status decode_tensor(const json_t *fields, int64_t base, mw_catalog_entry *entry,
                               mw_error *err) {
    const json_t *dtype = json_object_get(fields, "dtype");
    if (!json_is_string(dtype) || strlen(json_string_value(dtype)) != json_string_length(dtype))
        return DAMAGED(err, "has no dtype");
    struct stored_dtype stored = find_dtype(json_string_value(dtype));
    entry->array.dtype = stored.dtype;
    MW_TRY(decode_shape(json_object_get(fields, "shape"), entry, err));
    MW_TRY(decode_offsets(json_object_get(fields, "data_offsets"), base, entry, err));
    int64_t needed = (entry->elements * stored.bits + 7) / 8;
    if (stored.bits && needed != entry->end - entry->begin)
        return DAMAGED(err, "needs %lld bytes for its shape and dtype, but its offsets span %lld",
                       (long long)needed, (long long)(entry->end - entry->begin));
    return note_refusal(stored, entry, err);
}

static mw_status add_tensor(mw_catalog *catalog, const char *name, const json_t *fields,
                            int64_t base, mw_error *err) {
    mw_catalog_entry *entry = &catalog->entries[catalog->count++];
    entry->name = strdup(name);
    if (!entry->name)
        return MW_FAIL_MEMORY(err);
    mw_status status = decode_tensor(fields, base, entry, err);
    if (status == MW_INVALID_ARGUMENT && err)
        mw_error_set(err, status, "tensor \"%.200s\" %s", name, err->message);
    return status;
}

static mw_status add_string(mw_items *items, const char *text, size_t size, mw_error *err) {
    mw_value *string;
    MW_TRY(mw_value_create_string(&string, text, size, err));
    return mw_items_add(items, string, err);
}

static mw_status gather_metadata(json_t *object, mw_items *items, mw_error *err) {
    if (!json_is_object(object) && !json_is_null(object))
        return DAMAGED(err, "its metadata is not a JSON object");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *text = json_object_iter_value(at);
        if (!json_is_string(text))
            return DAMAGED(err, "its metadata \"%.200s\" is not a string", key);
        MW_TRY(add_string(items, key, strlen(key), err));
        MW_TRY(add_string(items, json_string_value(text), json_string_length(text), err));
    }
    return MW_OK;
}

static mw_status decode_metadata(json_t *object, mw_value **metadata, mw_error *err) {
    mw_items items = {0};
    return mw_items_finish(&items, gather_metadata(object, &items, err), MW_MAP, metadata, err);
}

static mw_status decode_header(json_t *header, int64_t base, mw_catalog *catalog, mw_error *err) {
    if (!json_is_object(header))
        return DAMAGED(err, "its header is not a JSON object");
    catalog->entries = calloc(json_object_size(header) + 1, sizeof *catalog->entries);
    if (!catalog->entries)
        return MW_FAIL_MEMORY(err);
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const char *key = json_object_iter_key(at);
        json_t *item = json_object_iter_value(at);
        MW_TRY(strcmp(key, MW_SAFETENSORS_METADATA) == 0
                   ? decode_metadata(item, &catalog->metadata, err)
                   : add_tensor(catalog, key, item, base, err));
    }
    return MW_OK;
}

/* Each value follows a comma or an opening bracket. */
static size_t count_values(const char *text, size_t length) {
    size_t count = 0;
    bool quoted = false;
    for (size_t at = 0; at < length; at++) {
        if (quoted && text[at] == '\\')
            at++;
        else if (text[at] == '"')
            quoted = !quoted;
        else if (!quoted)
            count += text[at] == ',' || text[at] == '[' || text[at] == '{';
    }
    return count;
}

static mw_status explain_json(const char *text, const json_error_t *error, mw_error *err) {
    if (json_error_code(error) == json_error_out_of_memory)
        return MW_FAIL_MEMORY(err);
    if (json_error_code(error) == json_error_numeric_overflow)
        return DAMAGED(err, "a number in its header overflows, at byte %d", error->position);
    if (json_error_code(error) != json_error_duplicate_key)
        return DAMAGED(err, "its header is not valid JSON, at byte %d: %s", error->position,
                       error->text);
    /* Jansson quotes only short keys, but stops just after this one. */
    int start = error->position - 2;
    while (start > 0 && (text[start] != '"' || text[start - 1] == '\\'))
        start--;
    int length = error->position - start;
    return DAMAGED(err, "its header has the name %.*s twice", length < 200 ? length : 200,
                   text + start);
}

static mw_status parse_header(const char *text, size_t length, mw_catalog *catalog, mw_error *err) {
    /* Jansson has no budget, and takes up to a hundred times the room of the text. */
    if (count_values(text, length) > MW_SAFETENSORS_ITEMS_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "its header holds more than %d JSON values",
                       MW_SAFETENSORS_ITEMS_MAX);
    json_error_t error = {0};
    json_t *header = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!header)
        return explain_json(text, &error, err);
    mw_status status = decode_header(header, (int64_t)(sizeof(uint64_t) + length), catalog, err);
    json_decref(header);
    return status;
}

static int compare_places(const void *left, const void *right) {
    const mw_catalog_entry *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static mw_status check_sorted(const mw_catalog_entry *const *sorted, size_t count, int64_t end,
                              int64_t size, mw_error *err) {
    const char *previous = "";
    for (size_t i = 0; i < count; i++) {
        const mw_catalog_entry *entry = sorted[i];
        if (entry->begin < end)
            return DAMAGED(err, "tensors \"%.200s\" and \"%.200s\" overlap", previous, entry->name);
        if (entry->begin > end)
            return DAMAGED(err, "there is a hole of %lld bytes before tensor \"%.200s\"",
                           (long long)(entry->begin - end), entry->name);
        previous = entry->name;
        end = entry->end;
    }
    if (end > size)
        return DAMAGED(err, "it is truncated: its tensors end at byte %lld, but the file at %lld",
                       (long long)end, (long long)size);
    if (end < size)
        return DAMAGED(err, "its last %lld bytes belong to no tensor", (long long)(size - end));
    return MW_OK;
}

/* The format has each byte after the header belong to exactly one tensor. */
static mw_status check_places(const mw_catalog *catalog, int64_t base, int64_t size,
                              mw_error *err) {
    const mw_catalog_entry **sorted = calloc(catalog->count + 1, sizeof *sorted);
    if (!sorted)
        return MW_FAIL_MEMORY(err);
    for (size_t i = 0; i < catalog->count; i++)
        sorted[i] = &catalog->entries[i];
    qsort(sorted, catalog->count, sizeof *sorted, compare_places);
    mw_status status = check_sorted(sorted, catalog->count, base, size, err);
    free(sorted);
    return status;
}

mw_status mw_safetensors_read_header(int fd, int64_t size, mw_catalog *catalog, mw_error *err) {
    uint64_t length;
    MW_TRY(mw_read_at(fd, 0, &length, sizeof length, err));
    if (length > (uint64_t)size - sizeof length)
        return DAMAGED(err, "it is truncated: its header claims %llu bytes, and only %lld follow",
                       (unsigned long long)length, (long long)(size - sizeof length));
    if (length > MW_SAFETENSORS_HEADER_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "its header of %llu bytes is over the limit of %d",
                       (unsigned long long)length, MW_SAFETENSORS_HEADER_MAX);
    char *text = malloc(length + 1);
    if (!text)
        return MW_FAIL_MEMORY(err);
    mw_status status = mw_read_at(fd, sizeof length, text, (int64_t)length, err);
    if (status == MW_OK)
        status = parse_header(text, length, catalog, err);
    free(text);
    MW_TRY(status);
    return check_places(catalog, (int64_t)(sizeof length + length), size, err);
}
