/* Folds the lines that a mesh's procs print at about the same time, so that one that several ranks
 * printed appears once. Each rank's lines keep their order. It does no I/O. */
#ifndef MW_SERVER_SERVICE_FOLD_H
#define MW_SERVER_SERVICE_FOLD_H

#include "api/vector.h"

#include <milkweed/v1/procs.pb-c.h>

typedef struct mw_log_entry {
    Pb__LogLine line;   /* its ranks are in order once the entry has been taken */
    uint32_t only_rank; /* `line.ranks` points here until there are two */
    uint32_t hash;
    struct mw_log_entry *prev, *next;
    char text[];
} mw_log_entry;

#define MW_FOLD_HASHES 8192

/* Its owner sets `ranks` and zeroes the rest. It is empty after mw_fold_take. */
typedef struct mw_fold {
    uint32_t ranks;
    mw_log_entry *entries;
    size_t size;                        /* about the bytes that they take */
    mw_log_entry **latest;              /* by rank */
    uint8_t hashes[MW_FOLD_HASHES / 8]; /* a filter, which spares most new lines the search */
} mw_fold;

/* `lines` are any bytes, with a newline after each, and follow `lost` lines that are missing. False
 * if memory ran out, and some were dropped. */
bool mw_fold_add(mw_fold *fold, uint32_t rank, uint64_t lost, mw_bytes lines);

/* The list of entries. The caller destroys each. */
mw_log_entry *mw_fold_take(mw_fold *fold);

size_t mw_log_entry_size(const mw_log_entry *entry);
void mw_log_entry_destroy(mw_log_entry *entry);

#endif
