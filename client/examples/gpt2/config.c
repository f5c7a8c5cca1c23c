#include "config.h"

#include "folder.h"

#include <string.h>

enum {
    SIZE_LIMIT = 1 << 24
};

/* What is absent or null has GPT-2's default, as in transformers. */
static json_t *field(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static mw_status read_size(const json_t *object, const char *key, int64_t usual, int64_t *size,
                           mw_error *err) {
    *size = field(object, key) ? json_integer_value(field(object, key)) : usual;
    if (*size < 1 || *size > SIZE_LIMIT)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s must be an integer from 1 to %d", key,
                       SIZE_LIMIT);
    return MW_OK;
}

static const char *read_word(const json_t *object, const char *key, const char *usual) {
    const json_t *value = field(object, key);
    return !value ? usual : json_is_string(value) ? json_string_value(value) : "";
}

static mw_status read_variant(const json_t *object, config *c, mw_error *err) {
    const char *type = read_word(object, "model_type", "gpt2");
    const char *activation = read_word(object, "activation_function", "gelu_new");
    if (strcmp(type, "gpt2") != 0)
        return MW_FAIL(err, MW_UNSUPPORTED, "the model_type is \"%s\", not \"gpt2\"", type);
    c->exact_gelu = strcmp(activation, "gelu") == 0;
    if (!c->exact_gelu && strcmp(activation, "gelu_new") != 0 &&
        strcmp(activation, "gelu_pytorch_tanh") != 0)
        return MW_FAIL(err, MW_UNSUPPORTED, "the activation_function \"%s\" is not supported",
                       activation);
    if (json_is_false(field(object, "scale_attn_weights")) ||
        json_is_true(field(object, "scale_attn_by_inverse_layer_idx")))
        return MW_FAIL(err, MW_UNSUPPORTED, "only the usual scale of attention is supported");
    c->tied = !json_is_false(field(object, "tie_word_embeddings"));
    return MW_OK;
}

static mw_status read_fields(const json_t *object, config *c, mw_error *err) {
    const json_t *epsilon = field(object, "layer_norm_epsilon");
    const json_t *end = json_object_get(object, "eos_token_id");
    MW_TRY(read_variant(object, c, err));
    MW_TRY(read_size(object, "vocab_size", 50257, &c->vocabulary, err));
    MW_TRY(read_size(object, "n_positions", 1024, &c->positions, err));
    MW_TRY(read_size(object, "n_embd", 768, &c->width, err));
    MW_TRY(read_size(object, "n_inner", 4 * c->width, &c->inner_width, err));
    MW_TRY(read_size(object, "n_head", 12, &c->heads, err));
    MW_TRY(read_size(object, "n_layer", 12, &c->layers, err));
    if (c->width % c->heads)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "n_head must divide n_embd");
    c->epsilon = epsilon ? json_number_value(epsilon) : 1e-5;
    if (c->epsilon <= 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "layer_norm_epsilon must be a positive number");
    c->end_of_text = !end ? 50256 : json_is_integer(end) ? json_integer_value(end) : -1;
    return MW_OK;
}

mw_status config_read(const char *folder, config *c, mw_error *err) {
    json_t *object;
    mw_error cause;
    MW_TRY(folder_read_json(folder, "config.json", &object, err));
    mw_status status = read_fields(object, c, &cause);
    json_decref(object);
    return status ? MW_FAIL(err, status, "%s/config.json: %s", folder, cause.message) : MW_OK;
}
