/* The tables of a byte-level BPE: the bytes of each token, and which pairs of tokens merge. */
#ifndef GPT2_VOCABULARY_H
#define GPT2_VOCABULARY_H

#include <milkweed/status.h>
#include <stddef.h>
#include <stdint.h>

#define END_OF_TEXT "<|endoftext|>"

typedef struct spelling {
    char *bytes;
    size_t size;
} spelling;

typedef struct merge {
    int32_t left, right, result;
    int32_t rank; /* the lowest is made first */
} merge;

typedef struct vocabulary {
    spelling *spellings; /* empty for a number that no token has */
    int64_t size;
    int32_t byte_tokens[256];
    int32_t end_of_text; /* the token that END_OF_TEXT stands for in a text, or -1 */
    merge *merges;       /* sorted by their pairs */
    size_t merge_count;
} vocabulary;

/* Reads vocab.json and merges.txt, or else tokenizer.json. Tokens are numbered below `size`. The
 * vocabulary starts as zeros, and is to be cleared even if this fails. */
MW_CHECK mw_status vocabulary_read(vocabulary *v, const char *folder, int64_t size, mw_error *err);
void vocabulary_clear(vocabulary *v);

/* NULL if they do not merge. */
const merge *vocabulary_find_merge(const vocabulary *v, int32_t left, int32_t right);

#endif
