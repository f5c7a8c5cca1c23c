/* A rank's last collectives. It is plain data, which is kept where the rank's neighbours can read
 * it even if the rank is stopped, and travels as bytes. */
#ifndef MW_GPU_COLLECTIVE_LOGBOOK_H
#define MW_GPU_COLLECTIVE_LOGBOOK_H

#include "gpu/collective/collective.h"

enum {
    MW_LOGBOOK_ENTRIES = 20, /* more than there are streams, each of which may be waiting in one */
    MW_LOGBOOK_TEXT_MAX = 256
};

typedef struct mw_logbook_entry {
    uint64_t order;  /* among this rank's, from 1; 0 in an unused entry */
    uint64_t group;  /* its key */
    uint64_t number; /* among that group's */
    mw_party party;
    uint32_t line;
    uint8_t kind;
    uint8_t poisoned; /* then the kind is not known */
    uint8_t waiting;  /* for the others to join */
    char file[41];
} mw_logbook_entry;

typedef struct mw_logbook {
    mw_logbook_entry entries[MW_LOGBOOK_ENTRIES];
} mw_logbook;

/* Lends a new entry, which is waiting, in the place of the oldest that is not. */
mw_logbook_entry *mw_logbook_add(mw_logbook *book, uint64_t group, uint64_t number,
                                 const mw_collective *collective);

/* Makes another rank's book safe to read: it may have been caught in the middle of an entry. */
void mw_logbook_mend(mw_logbook *book, uint32_t ranks);

bool mw_logbook_has_joined(const mw_logbook *book, const mw_logbook_entry *collective);

/* The latest three, as in "in #7 all_reduce (job.c:12), after #6 all_gather (job.c:10), ...". */
void mw_logbook_format(const mw_logbook *book, char text[MW_LOGBOOK_TEXT_MAX]);

#endif
