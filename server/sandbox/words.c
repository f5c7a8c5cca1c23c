#include "server/sandbox/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void mw_words_add(mw_words *words, const char *const *more) {
    for (; *more; more++)
        mw_vector_append(&words->text, *more, strlen(*more) + 1);
}

void mw_words_format(mw_words *words, const char *format, ...) {
    char *word;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    if (length < 0) {
        words->text.failed = true;
        return;
    }
    MW_WORDS_ADD(words, word);
    free(word);
}

char **mw_words_get(mw_words *words) {
    char *word;
    words->list.size = 0;
    for (size_t at = 0; at < words->text.size; at += strlen(word) + 1) {
        word = (char *)words->text.data + at;
        mw_vector_append(&words->list, &word, sizeof word);
    }
    mw_vector_append(&words->list, &(char *){NULL}, sizeof word);
    return words->text.failed || words->list.failed ? NULL : (char **)words->list.data;
}

void mw_words_clear(mw_words *words) {
    mw_vector_clear(&words->text);
    mw_vector_clear(&words->list);
}
