#include "api/files/safetensors.h"
#include "api/name.h"
#include "api/status.h"

#include <jansson.h>
#include <string.h>

enum {
    WIDEST = 8
};

static mw_status add_metadata(json_t *root, const mw_value *metadata, mw_error *err) {
    if (!mw_value_count(metadata))
        return MW_OK;
    json_t *object = json_object();
    if (json_object_set_new(root, MW_SAFETENSORS_METADATA, object) != 0)
        return MW_FAIL_MEMORY(err);
    for (size_t i = 0; i < mw_value_count(metadata); i++) {
        const char *key = mw_value_get_key(metadata, i), *text;
        size_t size;
        if (mw_value_read(mw_value_get_item(metadata, i), NULL, "S", &text, &size) != MW_OK)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "the metadata \"%.200s\" is not a string",
                           key);
        if (json_object_set_new(object, key, json_stringn(text, size)) != 0)
            return MW_FAIL_MEMORY(err);
    }
    return MW_OK;
}

static mw_status check_name(const json_t *root, const char *name, mw_error *err) {
    if (!name)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "each tensor in a .safetensors file needs a name");
    if (!mw_utf8_valid(name, strlen(name)))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the name \"%.200s\" is not UTF-8", name);
    if (strcmp(name, MW_SAFETENSORS_METADATA) == 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the name \"%s\" is the format's own", name);
    if (json_object_get(root, name))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "two tensors have the name \"%.200s\"", name);
    return MW_OK;
}

/* NULL if memory runs out, which json_pack passes on. */
static json_t *encode_shape(const mw_array *array) {
    json_t *shape = json_array();
    for (size_t dim = 0; dim < array->dims; dim++)
        if (json_array_append_new(shape, json_integer(array->sizes[dim])) != 0) {
            json_decref(shape);
            return NULL;
        }
    return shape;
}

static mw_status add_tensor(json_t *root, const mw_named_array *tensor, json_int_t *offset,
                            mw_error *err) {
    size_t bytes;
    MW_TRY(check_name(root, tensor->name, err));
    MW_TRY(mw_array_bytes(&tensor->array, &bytes, err));
    json_int_t begin = *offset;
    *offset += (json_int_t)bytes;
    json_t *fields =
        json_pack("{s:s, s:o, s:[I,I]}", "dtype", mw_safetensors_code(tensor->array.dtype), "shape",
                  encode_shape(&tensor->array), "data_offsets", begin, *offset);
    return json_object_set_new(root, tensor->name, fields) == 0 ? MW_OK : MW_FAIL_MEMORY(err);
}

/* The header keeps the caller's order. The elements go widest first, which aligns every tensor for
 * readers that map the file, as the format allows no padding between them. */
static mw_status add_tensors(json_t *root, const mw_named_array *tensors, size_t count,
                             mw_error *err) {
    json_int_t offsets[WIDEST + 1] = {0}; /* of the next tensor of each width */
    for (size_t i = 0; i < count; i++) {
        size_t bytes;
        MW_TRY(mw_array_bytes(&tensors[i].array, &bytes, err));
        for (size_t width = 1; width < mw_dtype_size(tensors[i].array.dtype); width++)
            offsets[width] += (json_int_t)bytes;
    }
    for (size_t i = 0; i < count; i++)
        MW_TRY(add_tensor(root, &tensors[i], &offsets[mw_dtype_size(tensors[i].array.dtype)], err));
    return MW_OK;
}

static int append_text(const char *text, size_t size, void *header) {
    mw_vector_append(header, text, size);
    return 0;
}

static mw_status print_header(const json_t *root, mw_vector *header, mw_error *err) {
    uint64_t length = 0;
    mw_vector_append(header, &length, sizeof length);
    int failed = json_dump_callback(root, append_text, header, JSON_COMPACT);
    mw_vector_append(header, "       ", (WIDEST - header->size % WIDEST) % WIDEST);
    if (failed || header->failed)
        return MW_FAIL_MEMORY(err);
    length = header->size - sizeof length;
    memcpy(header->data, &length, sizeof length);
    return MW_OK;
}

mw_status mw_safetensors_build_header(const mw_named_array *tensors, size_t count,
                                      const mw_value *metadata, mw_vector *header, mw_error *err) {
    json_t *root = json_object();
    mw_status status = root ? add_metadata(root, metadata, err) : MW_FAIL_MEMORY(err);
    if (status == MW_OK)
        status = add_tensors(root, tensors, count, err);
    if (status == MW_OK)
        status = print_header(root, header, err);
    json_decref(root);
    return status;
}
