/* From text to GPT-2's tokens. */
#ifndef GPT2_TOKENISE_H
#define GPT2_TOKENISE_H

#include "vocabulary.h"

typedef struct tokens {
    int64_t *items;
    int64_t count;
} tokens;

/* The text must be UTF-8, and errors call it `name`. The caller frees the items, even if this
 * fails. */
MW_CHECK mw_status tokenise(const vocabulary *v, const char *name, const char *text, size_t size,
                            tokens *result, mw_error *err);

#endif
