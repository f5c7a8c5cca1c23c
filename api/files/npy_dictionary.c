#include "api/files/npy_dictionary.h"

#include <string.h>

typedef struct parser {
    const char *text;
    const char *at;
    mw_npy_dictionary *dictionary;
    mw_error *err;
} parser;

static void skip_space(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
}

static bool take(parser *p, const char *token) {
    skip_space(p);
    bool found = strncmp(p->at, token, strlen(token)) == 0;
    if (found)
        p->at += strlen(token);
    return found;
}

static mw_status expected(const parser *p, const char *what) {
    return MW_FAIL(p->err, MW_INVALID_ARGUMENT, "its header is damaged: expected %s at byte %td",
                   what, p->at - p->text);
}

/* No key or plain dtype has an escape in it. Python 2 may put a u in front. */
static mw_status parse_string(parser *p, char *string, size_t capacity) {
    take(p, "u");
    if (*p->at != '\'' && *p->at != '"')
        return expected(p, "a string");
    const char *end = strchr(p->at + 1, *p->at);
    if (!end || (size_t)(end - p->at) > capacity)
        return expected(p, "a short string");
    size_t length = (size_t)(end - p->at) - 1;
    memcpy(string, p->at + 1, length);
    string[length] = '\0';
    p->at = end + 1;
    return MW_OK;
}

static mw_status parse_descr(parser *p) {
    if (take(p, "[") || take(p, "("))
        return MW_FAIL(p->err, MW_UNSUPPORTED,
                       "its dtype is structured, which Milkweed lacks: save each field by itself");
    return parse_string(p, p->dictionary->descr, sizeof p->dictionary->descr);
}

static mw_status parse_order(parser *p) {
    p->dictionary->fortran_order = take(p, "True");
    return p->dictionary->fortran_order || take(p, "False") ? MW_OK : expected(p, "True or False");
}

static mw_status parse_size(parser *p, int64_t *size) {
    skip_space(p);
    size_t digits = strspn(p->at, "0123456789");
    if (!digits)
        return expected(p, "a size of 0 or more");
    for (*size = 0; digits--; p->at++)
        if (__builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, *p->at - '0', size))
            return MW_FAIL(p->err, MW_INVALID_ARGUMENT, "the sizes in its shape overflow");
    take(p, "L"); /* a long integer of Python 2 */
    return MW_OK;
}

/* Steps past what follows an item: a comma, the closing bracket, or both. */
static mw_status parse_separator(parser *p, const char *closer, bool *closed) {
    bool comma = take(p, ",");
    *closed = take(p, closer);
    return comma || *closed ? MW_OK : expected(p, "a comma or a closing bracket");
}

static mw_status parse_shape(parser *p) {
    mw_array *shape = &p->dictionary->shape;
    if (!take(p, "("))
        return expected(p, "a tuple");
    for (bool closed = take(p, ")"); !closed; shape->dims++) {
        int64_t size;
        MW_TRY(parse_size(p, &size));
        if (shape->dims < MW_ARRAY_DIMS_MAX)
            shape->sizes[shape->dims] = size;
        MW_TRY(parse_separator(p, ")", &closed));
    }
    if (shape->dims > MW_ARRAY_DIMS_MAX)
        return MW_FAIL(p->err, MW_UNSUPPORTED, "it has %zu dimensions, and Milkweed allows %d",
                       shape->dims, MW_ARRAY_DIMS_MAX);
    return MW_OK;
}

static const struct {
    const char *key;
    mw_status (*parse)(parser *p);
} fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

enum {
    FIELD_COUNT = sizeof fields / sizeof *fields
};

static mw_status parse_field(parser *p, bool *seen) {
    char key[32];
    MW_TRY(parse_string(p, key, sizeof key));
    if (!take(p, ":"))
        return expected(p, "a colon");
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (strcmp(key, fields[i].key) != 0)
            continue;
        if (seen[i])
            return MW_FAIL(p->err, MW_INVALID_ARGUMENT, "its header has '%s' twice", key);
        seen[i] = true;
        return fields[i].parse(p);
    }
    return MW_FAIL(p->err, MW_INVALID_ARGUMENT, "its header has the unknown key '%s'", key);
}

mw_status mw_npy_dictionary_parse(const char *text, size_t length, mw_npy_dictionary *dictionary,
                                  mw_error *err) {
    parser p = {text, text, dictionary, err};
    bool seen[FIELD_COUNT] = {0};
    *dictionary = (mw_npy_dictionary){0};
    if (!take(&p, "{"))
        return expected(&p, "a dictionary");
    for (bool closed = take(&p, "}"); !closed;) {
        MW_TRY(parse_field(&p, seen));
        MW_TRY(parse_separator(&p, "}", &closed));
    }
    skip_space(&p);
    if (p.at != text + length)
        return expected(&p, "only padding");
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!seen[i])
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "its header lacks '%s'", fields[i].key);
    return MW_OK;
}
