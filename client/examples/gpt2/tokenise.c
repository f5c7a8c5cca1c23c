/* A pattern cuts the text into words. A word starts as a token for each byte, and neighbours merge,
 * best pair first, until none can. */
#include "tokenise.h"

#include "folder.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Unicode's White_Space. PCRE2's \s has U+180E as well. */
#define SPACES "\\t-\\r\\x{85}\\p{Z}"

static const char word_pattern[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+"
                                   "| ?[^" SPACES "\\p{L}\\p{N}]+"
                                   "|[" SPACES "]+(?![^" SPACES "])|[" SPACES "]+";

/* One of a word's tokens, at the place of its first byte. */
typedef struct piece {
    int32_t token; /* -1 once the piece before has taken it in */
    int32_t previous, next;
} piece;

/* A merge that a piece could make with the next, when it was noted. */
typedef struct offer {
    const merge *merge;
    int32_t at;
} offer;

typedef struct encoder {
    const vocabulary *vocabulary;
    pcre2_code *pattern;
    pcre2_match_data *match;
    tokens *result;
    size_t room; /* for a word of this many bytes */
    piece *pieces;
    offer *heap; /* so that a long word takes n log n */
    size_t offers;
} encoder;

static bool precedes(offer a, offer b) {
    return a.merge->rank != b.merge->rank ? a.merge->rank < b.merge->rank : a.at < b.at;
}

static void note_offer(encoder *e, int32_t at) {
    if (at < 0 || e->pieces[at].next < 0)
        return;
    const piece *left = &e->pieces[at];
    offer o = {vocabulary_find_merge(e->vocabulary, left->token, e->pieces[left->next].token), at};
    if (!o.merge)
        return;
    size_t i = e->offers++;
    for (; i > 0 && precedes(o, e->heap[(i - 1) / 2]); i = (i - 1) / 2)
        e->heap[i] = e->heap[(i - 1) / 2];
    e->heap[i] = o;
}

static offer take_offer(encoder *e) {
    offer best = e->heap[0];
    offer last = e->heap[--e->offers];
    size_t i = 0;
    for (size_t child; (child = 2 * i + 1) < e->offers; i = child) {
        child += child + 1 < e->offers && precedes(e->heap[child + 1], e->heap[child]);
        if (!precedes(e->heap[child], last))
            break;
        e->heap[i] = e->heap[child];
    }
    e->heap[i] = last;
    return best;
}

static void accept_offer(encoder *e, offer o) {
    piece *left = &e->pieces[o.at];
    if (left->token != o.merge->left || left->next < 0 ||
        e->pieces[left->next].token != o.merge->right)
        return;
    piece *right = &e->pieces[left->next];
    left->token = o.merge->result;
    left->next = right->next;
    right->token = -1;
    if (left->next >= 0)
        e->pieces[left->next].previous = o.at;
    note_offer(e, left->previous);
    note_offer(e, o.at);
}

/* The heap starts with an offer a byte, and grows by at most one for each merge. */
static mw_status make_room(encoder *e, size_t size, mw_error *err) {
    if (e->pieces && size <= e->room)
        return MW_OK;
    free(e->pieces);
    free(e->heap);
    e->room = size;
    e->pieces = calloc(size + 1, sizeof *e->pieces);
    e->heap = calloc(size + 1, 2 * sizeof *e->heap);
    return e->pieces && e->heap ? MW_OK : OUT_OF_MEMORY(err);
}

static mw_status encode_word(encoder *e, const uint8_t *word, int32_t size, mw_error *err) {
    MW_TRY(make_room(e, (size_t)size, err));
    for (int32_t i = 0; i < size; i++)
        e->pieces[i] =
            (piece){e->vocabulary->byte_tokens[word[i]], i - 1, i + 1 < size ? i + 1 : -1};
    for (int32_t i = 0; i < size; i++)
        note_offer(e, i);
    while (e->offers)
        accept_offer(e, take_offer(e));
    for (int32_t i = 0; i < size; i++)
        if (e->pieces[i].token >= 0)
            e->result->items[e->result->count++] = e->pieces[i].token;
    return MW_OK;
}

/* The pattern matches at every character. The first match checks all of the UTF-8. */
static mw_status encode_words(encoder *e, const char *text, size_t start, size_t end,
                              mw_error *err) {
    const uint8_t *words = (const uint8_t *)text + start;
    for (size_t at = 0; at < end - start;) {
        int code = pcre2_match(e->pattern, words, end - start, at, at ? PCRE2_NO_UTF_CHECK : 0,
                               e->match, NULL);
        if (code <= PCRE2_ERROR_UTF8_ERR1 && code >= PCRE2_ERROR_UTF8_ERR21)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "is not UTF-8 at byte %zu",
                           start + pcre2_get_startchar(e->match));
        if (code < 0)
            return MW_FAIL(err, MW_TOO_LARGE, "cannot be cut into words: PCRE2's error %d", code);
        size_t next = pcre2_get_ovector_pointer(e->match)[1];
        MW_TRY(encode_word(e, words + at, (int32_t)(next - at), err));
        at = next;
    }
    return MW_OK;
}

static mw_status encode(encoder *e, const char *text, size_t size, mw_error *err) {
    int32_t special = e->vocabulary->end_of_text;
    size_t start = 0;
    for (const char *found; special >= 0 && (found = memmem(text + start, size - start, END_OF_TEXT,
                                                            strlen(END_OF_TEXT)));) {
        MW_TRY(encode_words(e, text, start, (size_t)(found - text), err));
        e->result->items[e->result->count++] = special;
        start = (size_t)(found - text) + strlen(END_OF_TEXT);
    }
    return encode_words(e, text, start, size, err);
}

mw_status tokenise(const vocabulary *v, const char *name, const char *text, size_t size,
                   tokens *result, mw_error *err) {
    *result = (tokens){0};
    if (size > INT32_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "%s has 2 GiB or more", name);
    mw_error cause;
    encoder e = {v,
                 pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED,
                               PCRE2_UTF | PCRE2_ANCHORED, &(int){0}, &(PCRE2_SIZE){0}, NULL),
                 pcre2_match_data_create(1, NULL), .result = result};
    result->items = calloc(size + 1, sizeof *result->items);
    mw_status status =
        e.pattern && e.match && result->items ? encode(&e, text, size, &cause) : MW_NO_MEMORY;
    pcre2_code_free(e.pattern);
    pcre2_match_data_free(e.match);
    free(e.pieces);
    free(e.heap);
    if (status == MW_NO_MEMORY)
        return OUT_OF_MEMORY(err);
    return status ? MW_FAIL(err, status, "%s %s", name, cause.message) : MW_OK;
}
