#include "server/service/fold.h"

#include "api/name.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* The length of the escape sequence at `text` if it only sets colours, or else 0. */
static size_t colour_at(const uint8_t *text, size_t size) {
    if (size < 3 || text[0] != 0x1b || text[1] != '[')
        return 0;
    size_t end = 2;
    while (end < size && (text[end] == ';' || (text[end] >= '0' && text[end] <= '9')))
        end++;
    return end < size && text[end] == 'm' ? end + 1 : 0;
}

/* Writes UTF-8 on which no terminal acts, and returns its length: at most four times the line's. */
static size_t make_printable(mw_bytes line, char *out) {
    static const char digits[] = "0123456789abcdef";
    size_t size = 0;
    for (size_t at = 0, length; at < line.size; at += length) {
        const uint8_t *next = line.data + at;
        unsigned point;
        if ((length = colour_at(next, line.size - at)))
            continue;
        length = mw_utf8_length(next, line.size - at);
        bool plain = length && (*next == '\t' || !mw_utf8_control(next, length, &point));
        char escape[] = {'\\', 'x', digits[*next >> 4], digits[*next & 15]};
        length = plain ? length : 1;
        memcpy(out + size, plain ? (const char *)next : escape, plain ? length : sizeof escape);
        size += plain ? length : sizeof escape;
    }
    out[size] = '\0';
    return size;
}

/* FNV-1a. A tenant that makes its lines collide only has them searched for. */
static uint32_t hash_of(const char *text) {
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 16777619U;
    return hash;
}

static mw_log_entry *create(mw_bytes line, uint64_t lost) {
    mw_log_entry *roomy = malloc(sizeof *roomy + 4 * line.size + 1);
    if (!roomy)
        return NULL;
    size_t length = make_printable(line, roomy->text);
    mw_log_entry *entry = realloc(roomy, sizeof *entry + length + 1);
    entry = entry ? entry : roomy;
    pb__log_line__init(&entry->line);
    entry->line.text = entry->text;
    entry->line.lost = lost;
    entry->line.ranks = &entry->only_rank;
    entry->hash = hash_of(entry->text);
    return entry;
}

size_t mw_log_entry_size(const mw_log_entry *entry) {
    return sizeof *entry + strlen(entry->text) + entry->line.n_ranks * sizeof(uint32_t);
}

void mw_log_entry_destroy(mw_log_entry *entry) {
    if (entry && entry->line.ranks != &entry->only_rank)
        free(entry->line.ranks);
    free(entry);
}

/* The room doubles at each power of two. */
static bool add_rank(mw_log_entry *entry, uint32_t rank) {
    Pb__LogLine *line = &entry->line;
    size_t count = line->n_ranks;
    if (count && !(count & (count - 1))) {
        uint32_t *ranks = reallocarray(count > 1 ? line->ranks : NULL, 2 * count, sizeof *ranks);
        if (!ranks)
            return false;
        ranks[0] = entry->only_rank;
        line->ranks = ranks;
    }
    line->ranks[line->n_ranks++] = rank;
    return true;
}

/* The first equal entry that comes after all of the rank's own. */
static mw_log_entry *find_twin(const mw_fold *fold, uint32_t rank, const mw_log_entry *entry) {
    uint32_t bit = entry->hash % MW_FOLD_HASHES;
    if (entry->line.lost || !(fold->hashes[bit / 8] & 1U << bit % 8))
        return NULL;
    mw_log_entry *twin = fold->latest[rank] ? fold->latest[rank]->next : fold->entries;
    while (twin &&
           (twin->hash != entry->hash || twin->line.lost || strcmp(twin->text, entry->text) != 0))
        twin = twin->next;
    return twin;
}

/* Puts a rank's new entries before `later`, or with NULL at the end. */
static void insert(mw_fold *fold, uint32_t rank, mw_log_entry *own, mw_log_entry *later) {
    for (mw_log_entry *next; own; own = next) {
        uint32_t bit = own->hash % MW_FOLD_HASHES;
        next = own->next;
        DL_PREPEND_ELEM(fold->entries, later, own);
        fold->hashes[bit / 8] |= (uint8_t)(1U << bit % 8);
        fold->size += mw_log_entry_size(own);
        fold->latest[rank] = own;
    }
}

/* A rank's own lines wait in `own` until a shared one shows where they belong. Put at the end at
 * once, they would keep the shared lines after them from being folded. */
static bool add_entry(mw_fold *fold, uint32_t rank, mw_log_entry *entry, mw_log_entry **own) {
    if (!entry)
        return false;
    mw_log_entry *twin = find_twin(fold, rank, entry);
    bool added = add_rank(twin ? twin : entry, rank);
    if (added && !twin) {
        DL_APPEND(*own, entry);
        return true;
    }
    mw_log_entry_destroy(entry);
    if (added) {
        insert(fold, rank, *own, twin);
        *own = NULL;
        fold->latest[rank] = twin;
        fold->size += sizeof rank;
    }
    return added;
}

bool mw_fold_add(mw_fold *fold, uint32_t rank, uint64_t lost, mw_bytes lines) {
    mw_log_entry *own = NULL;
    if (!fold->latest && !(fold->latest = calloc(fold->ranks, sizeof *fold->latest)))
        return false;
    bool whole = !lost || add_entry(fold, rank, create((mw_bytes){0}, lost), &own);
    for (size_t at = 0, length; at < lines.size; at += length + 1) {
        const uint8_t *end = memchr(lines.data + at, '\n', lines.size - at);
        length = end ? (size_t)(end - lines.data) - at : lines.size - at;
        whole &= add_entry(fold, rank, create((mw_bytes){lines.data + at, length}, 0), &own);
    }
    insert(fold, rank, own, NULL);
    return whole;
}

static int compare_ranks(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

mw_log_entry *mw_fold_take(mw_fold *fold) {
    mw_log_entry *entries = fold->entries;
    for (mw_log_entry *entry = entries; entry; entry = entry->next)
        qsort(entry->line.ranks, entry->line.n_ranks, sizeof(uint32_t), compare_ranks);
    free(fold->latest);
    *fold = (mw_fold){.ranks = fold->ranks};
    return entries;
}
