/* The text of shapes and slices: terms with commas between them, as in "host=0,gpu=1:3". */
#ifndef MW_API_TERM_H
#define MW_API_TERM_H

#include "api/shape.h"

typedef struct mw_term {
    char label[MW_LABEL_MAX + 2]; /* a longer one keeps enough to be refused */
    size_t count;                 /* of numbers that colons set apart; 0 for a label alone */
    bool given[3];
    int64_t numbers[3];
} mw_term;

/* How much of the text's start is an identifier. */
size_t mw_label_length(const char *text);

/* Where the first term is, or the end of the text if there is none. Accepts NULL. */
const char *mw_terms_begin(const char *text);

/* Reads a term and its comma. Returns what follows, or NULL if the text is not one. */
const char *mw_term_read(const char *text, mw_term *term);

#endif
