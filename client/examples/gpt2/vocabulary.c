/* The files spell tokens in an alphabet of 256 visible characters. A byte that is visible in
 * Latin-1 stands for itself, and the others, in their order, are U+0100 and up. */
#include "vocabulary.h"

#include "folder.h"

#include <stdlib.h>
#include <string.h>

enum {
    LETTERS = 256 + 68
};

typedef struct reader {
    vocabulary *vocabulary;
    json_t *numbers; /* by token */
    json_t *merges;  /* each is "left right" or ["left", "right"] */
    int byte_of[LETTERS];
} reader;

static void learn_alphabet(reader *r) {
    for (int byte = 0, spare = 256; byte < 256; byte++) {
        bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        r->byte_of[byte] = visible ? byte : -1;
        if (!visible)
            r->byte_of[spare++] = byte;
    }
}

/* Jansson has checked the UTF-8. False if a character is not of the alphabet. */
static bool spell(const reader *r, const uint8_t *token, spelling *s) {
    for (s->size = 0; *token; token += *token < 0x80 ? 1 : 2) {
        int letter = *token < 0x80 ? *token : (*token & 0x3f) << 6 | (token[1] & 0x3f);
        if (letter >= LETTERS || r->byte_of[letter] < 0)
            return false;
        s->bytes[s->size++] = (char)r->byte_of[letter];
    }
    return true;
}

static mw_status add_token(const reader *r, const char *token, const json_t *value, mw_error *err) {
    vocabulary *v = r->vocabulary;
    json_int_t number = json_is_integer(value) ? json_integer_value(value) : -1;
    if (number < 0 || number >= v->size || v->spellings[number].bytes)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the token \"%s\" needs a number of its own below the model's %lld", token,
                       (long long)v->size);
    spelling *s = &v->spellings[number];
    if (!(s->bytes = strdup(token)))
        return OUT_OF_MEMORY(err);
    if (!spell(r, (const uint8_t *)token, s))
        memcpy(s->bytes, token, s->size = strlen(token));
    else if (s->size == 1)
        v->byte_tokens[(uint8_t)*s->bytes] = (int32_t)number;
    if (strcmp(token, END_OF_TEXT) == 0)
        v->end_of_text = (int32_t)number;
    return MW_OK;
}

static mw_status add_tokens(const reader *r, mw_error *err) {
    vocabulary *v = r->vocabulary;
    v->end_of_text = -1;
    memset(v->byte_tokens, -1, sizeof v->byte_tokens);
    if (!(v->spellings = calloc((size_t)v->size, sizeof *v->spellings)))
        return OUT_OF_MEMORY(err);
    for (void *at = json_object_iter(r->numbers); at; at = json_object_iter_next(r->numbers, at))
        MW_TRY(add_token(r, json_object_iter_key(at), json_object_iter_value(at), err));
    for (int byte = 0; byte < 256; byte++)
        if (v->byte_tokens[byte] < 0)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "no token is the byte %d", byte);
    return MW_OK;
}

static int32_t number_of(const reader *r, const char *token, size_t size) {
    const json_t *value = json_object_getn(r->numbers, token, size);
    return value ? (int32_t)json_integer_value(value) : -1;
}

static mw_status add_merge(const reader *r, const json_t *item, mw_error *err) {
    vocabulary *v = r->vocabulary;
    const char *left = json_string_value(json_is_array(item) ? json_array_get(item, 0) : item);
    const char *space = left ? strchrnul(left, ' ') : NULL;
    const char *right = space && *space ? space + 1 : json_string_value(json_array_get(item, 1));
    merge m = {-1, -1, -1, (int32_t)v->merge_count};
    char *both;
    if (left && right) {
        if (asprintf(&both, "%.*s%s", (int)(space - left), left, right) < 0)
            return OUT_OF_MEMORY(err);
        m.left = number_of(r, left, (size_t)(space - left));
        m.right = number_of(r, right, strlen(right));
        m.result = number_of(r, both, strlen(both));
        free(both);
    }
    if (m.left < 0 || m.right < 0 || m.result < 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "merge %d is not two tokens that make a third",
                       m.rank + 1);
    v->merges[v->merge_count++] = m;
    return MW_OK;
}

static int compare_pairs(const void *first, const void *second) {
    const merge *a = first;
    const merge *b = second;
    return a->left != b->left ? a->left - b->left : a->right - b->right;
}

static mw_status fill(const reader *r, mw_error *err) {
    vocabulary *v = r->vocabulary;
    if (!json_is_object(r->numbers) || !json_is_array(r->merges))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it has no vocabulary and merges");
    MW_TRY(add_tokens(r, err));
    if (!(v->merges = calloc(json_array_size(r->merges) + 1, sizeof *v->merges)))
        return OUT_OF_MEMORY(err);
    for (size_t i = 0; i < json_array_size(r->merges); i++)
        MW_TRY(add_merge(r, json_array_get(r->merges, i), err));
    qsort(v->merges, v->merge_count, sizeof *v->merges, compare_pairs);
    return MW_OK;
}

static mw_status list_lines(char *text, json_t *list, mw_error *err) {
    for (char *line, *rest = text; (line = strsep(&rest, "\r\n"));) {
        bool is_heading = line == text && strncmp(line, "#version", strlen("#version")) == 0;
        if (*line && !is_heading && json_array_append_new(list, json_string_nocheck(line)) != 0)
            return OUT_OF_MEMORY(err);
    }
    return MW_OK;
}

static mw_status open_two_files(reader *r, const char *folder, mw_error *err) {
    char path[PATH_MAX];
    char *text;
    size_t size;
    MW_TRY(folder_read_json(folder, "vocab.json", &r->numbers, err));
    MW_TRY(folder_path(folder, "merges.txt", path, err));
    mw_status status = file_read(path, &text, &size, err);
    if (status == MW_OK)
        status = list_lines(text, r->merges = json_array(), err);
    free(text);
    return status;
}

static mw_status open_one_file(reader *r, const char *folder, mw_error *err) {
    json_t *object;
    MW_TRY(folder_read_json(folder, "tokenizer.json", &object, err));
    r->numbers = json_incref(json_object_get(json_object_get(object, "model"), "vocab"));
    r->merges = json_incref(json_object_get(json_object_get(object, "model"), "merges"));
    json_decref(object);
    return MW_OK;
}

mw_status vocabulary_read(vocabulary *v, const char *folder, int64_t size, mw_error *err) {
    reader r = {.vocabulary = v};
    mw_error cause;
    bool one_file = !folder_has(folder, "vocab.json") && folder_has(folder, "tokenizer.json");
    v->size = size;
    learn_alphabet(&r);
    mw_status status = (one_file ? open_one_file : open_two_files)(&r, folder, err);
    if (status == MW_OK && (status = fill(&r, &cause)) != MW_OK)
        mw_error_set(err, status, "the tokeniser in %s: %s", folder, cause.message);
    json_decref(r.numbers);
    json_decref(r.merges);
    return status;
}

void vocabulary_clear(vocabulary *v) {
    for (int64_t i = 0; v->spellings && i < v->size; i++)
        free(v->spellings[i].bytes);
    free(v->spellings);
    free(v->merges);
}

const merge *vocabulary_find_merge(const vocabulary *v, int32_t left, int32_t right) {
    return bsearch(&(merge){.left = left, .right = right}, v->merges, v->merge_count,
                   sizeof *v->merges, compare_pairs);
}
