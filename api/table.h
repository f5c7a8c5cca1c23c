/* uthash and utlist, set up so that running out of memory is not fatal. Keys are numbers that we
 * chose or that must be consecutive, never names, so no tenant can make them collide. */
#ifndef MW_API_TABLE_H
#define MW_API_TABLE_H

#include <stdint.h>
#include <string.h>

static inline unsigned mw_hash_words(const void *key, size_t size) {
    uint64_t hash = 0;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (unsigned)(hash >> 32);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = mw_hash_words((key), (size)))

#include <uthash.h>
#include <utlist.h>

/* An item has a `UT_hash_handle hh` and a key of one or more uint64_t. MW_TABLE_ADDED says whether
 * there was memory for the last MW_TABLE_ADD of it. */
#define MW_TABLE_FIND(table, key, item) HASH_FIND(hh, table, &(key), sizeof(key), item)
#define MW_TABLE_ADD(table, field, item) HASH_ADD(hh, table, field, sizeof((item)->field), item)
#define MW_TABLE_ADDED(item) ((item)->hh.tbl != NULL)

/* Empties the table, and gives the first of its items, which `hh.next` still links. */
#define MW_TABLE_RELEASE(table, first)                                                             \
    do {                                                                                           \
        (first) = (table);                                                                         \
        HASH_CLEAR(hh, table);                                                                     \
    } while (0)

#endif
