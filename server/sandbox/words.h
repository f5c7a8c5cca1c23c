/* A program's arguments or environment, as it is put together. A zeroed one is empty. */
#ifndef MW_SERVER_SANDBOX_WORDS_H
#define MW_SERVER_SANDBOX_WORDS_H

#include "api/vector.h"

typedef struct mw_words {
    mw_vector text, list;
} mw_words;

/* Adds copies of its arguments. */
#define MW_WORDS_ADD(words, ...) mw_words_add((words), (const char *const[]){__VA_ARGS__, NULL})
void mw_words_add(mw_words *words, const char *const *more);
void mw_words_format(mw_words *words, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends with NULL, and lasts until the words change. NULL if memory ran out at any time. */
char **mw_words_get(mw_words *words);

void mw_words_clear(mw_words *words);

#endif
