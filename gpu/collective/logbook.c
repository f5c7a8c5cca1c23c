#include "gpu/collective/logbook.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    SHOWN = 3
};

mw_logbook_entry *mw_logbook_add(mw_logbook *book, uint64_t group, uint64_t number,
                                 const mw_collective *collective) {
    mw_logbook_entry *entry = book->entries;
    uint64_t latest = 0;
    for (mw_logbook_entry *each = entry; each < book->entries + MW_LOGBOOK_ENTRIES; each++) {
        latest = each->order > latest ? each->order : latest;
        if (!each->waiting && (entry->waiting || each->order < entry->order))
            entry = each;
    }
    *entry = (mw_logbook_entry){latest + 1,
                                group,
                                number,
                                collective->party,
                                collective->line,
                                (uint8_t)collective->kind,
                                collective->poison != NULL,
                                .waiting = true};
    const char *file = collective->file ? collective->file : "";
    size_t length = strlen(file);
    size_t kept = length < sizeof entry->file ? length : sizeof entry->file - 1;
    memcpy(entry->file, file + length - kept, kept);
    return entry;
}

static bool is_sound(const mw_logbook_entry *entry, uint32_t ranks) {
    const mw_party *party = &entry->party;
    return entry->kind <= MW_BROADCAST && *(const uint8_t *)&party->has_outsider <= 1 &&
           party->outsider < ranks && mw_region_check(&party->ranks, ranks, NULL) == MW_OK;
}

void mw_logbook_mend(mw_logbook *book, uint32_t ranks) {
    for (mw_logbook_entry *each = book->entries; each < book->entries + MW_LOGBOOK_ENTRIES;
         each++) {
        if (!is_sound(each, ranks))
            *each = (mw_logbook_entry){0};
        each->file[sizeof each->file - 1] = '\0';
        /* A long name may have been cut in the middle of a character. */
        for (char *byte = each->file; (*byte & 0xc0) == 0x80; byte++)
            *byte = '.';
    }
}

bool mw_logbook_has_joined(const mw_logbook *book, const mw_logbook_entry *collective) {
    for (size_t i = 0; i < MW_LOGBOOK_ENTRIES; i++)
        if (book->entries[i].group == collective->group &&
            book->entries[i].number >= collective->number)
            return true;
    return false;
}

/* NULL if there is none before that order. */
static const mw_logbook_entry *find_latest(const mw_logbook *book, uint64_t before) {
    const mw_logbook_entry *found = NULL;
    for (const mw_logbook_entry *each = book->entries; each < book->entries + MW_LOGBOOK_ENTRIES;
         each++)
        if (each->order < before && each->order > (found ? found->order : 0))
            found = each;
    return found;
}

void mw_logbook_format(const mw_logbook *book, char text[MW_LOGBOOK_TEXT_MAX]) {
    const mw_logbook_entry *entry = find_latest(book, UINT64_MAX);
    size_t length = 0;
    snprintf(text, MW_LOGBOOK_TEXT_MAX, "no collective yet");
    for (int shown = 0; entry && shown < SHOWN && length < MW_LOGBOOK_TEXT_MAX; shown++) {
        char source[sizeof entry->file + 16] = "";
        if (entry->file[0])
            snprintf(source, sizeof source, " (%s:%u)", entry->file, entry->line);
        length += (size_t)snprintf(
            text + length, MW_LOGBOOK_TEXT_MAX - length, "%s%s #%" PRIu64 " %s%s",
            shown ? ", " : "", entry->waiting ? "in" : "after", entry->number,
            entry->poisoned ? "poisoned" : mw_collective_name(entry->kind), source);
        entry = find_latest(book, entry->order);
    }
}
