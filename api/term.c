#include "api/term.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

size_t mw_label_length(const char *text) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return isdigit((unsigned char)*text) ? 0 : strspn(text, allowed);
}

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t");
}

const char *mw_terms_begin(const char *text) {
    return skip_spaces(text ? text : "");
}

/* `text` is at the '='. */
static const char *read_numbers(const char *text, mw_term *term) {
    do {
        char *end;
        long long number = strtoll(++text, &end, 10);
        term->given[term->count] = end != text;
        /* Held within what no mesh reaches, so that arithmetic on it cannot overflow. */
        term->numbers[term->count++] = number > INT32_MAX    ? INT32_MAX
                                       : number < -INT32_MAX ? -INT32_MAX
                                                             : number;
        text = skip_spaces(end);
    } while (*text == ':' && term->count < 3);
    return text;
}

const char *mw_term_read(const char *text, mw_term *term) {
    *term = (mw_term){0};
    size_t length = mw_label_length(text);
    memcpy(term->label, text, length <= MW_LABEL_MAX ? length : MW_LABEL_MAX + 1);
    text = skip_spaces(text + length);
    if (*text == '=')
        text = read_numbers(text, term);
    if (!length || (term->count == 1 && !term->given[0]))
        return NULL;
    if (*text == ',' && *skip_spaces(text + 1))
        return skip_spaces(text + 1);
    return *text ? NULL : text;
}
