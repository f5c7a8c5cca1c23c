#include "server/proc/mailbox.h"

#include <stdlib.h>
#include <utlist.h>

static bool is_finished(const mw_letter *letter) {
    return letter->received == letter->head.total;
}

static mw_letter *oldest_from(const mw_mailbox *mailbox, uint64_t sender) {
    mw_letter *letter = mailbox->letters;
    while (letter && letter->head.sender != sender)
        letter = letter->next;
    return letter;
}

static void release(const mw_mailbox *mailbox, mw_letter *letter) {
    if (letter->credit)
        mailbox->give_credit(mailbox->context, letter->head.sender, letter->credit);
    letter->credit = 0;
}

static void account(const mw_mailbox *mailbox, const mw_record *record) {
    const mw_letter *oldest = oldest_from(mailbox, record->sender);
    if (!oldest || !is_finished(oldest)) {
        mailbox->give_credit(mailbox->context, record->sender, record->credit);
        return;
    }
    mw_letter *newest = mailbox->letters->prev;
    while (newest->head.sender != record->sender)
        newest = newest->prev;
    newest->credit += record->credit;
}

static mw_letter *open_letter(mw_mailbox *mailbox, const mw_record *record) {
    mw_letter *letter = malloc(sizeof *letter);
    if (!letter)
        return NULL;
    *letter = (mw_letter){.head = *record, .argument = mw_blob_create(record->total)};
    DL_APPEND(mailbox->letters, letter);
    LL_PREPEND2(mailbox->unfinished, letter, next_unfinished);
    return letter;
}

static mw_letter *find_unfinished(const mw_mailbox *mailbox, const mw_record *chunk) {
    mw_letter *letter = mailbox->unfinished;
    while (letter &&
           (letter->head.sender != chunk->sender || letter->head.sequence != chunk->sequence))
        letter = letter->next_unfinished;
    return letter;
}

static void finish(mw_mailbox *mailbox, mw_letter *letter) {
    letter->received = letter->head.total;
    LL_DELETE2(mailbox->unfinished, letter, next_unfinished);
}

static uint8_t *extend(mw_mailbox *mailbox, mw_letter *letter, size_t size) {
    uint64_t missing = letter->head.total - letter->received;
    letter->overrun = size > missing;
    uint8_t *room =
        letter->argument && !letter->overrun ? letter->argument->data + letter->received : NULL;
    if (size >= missing)
        finish(mailbox, letter);
    else
        letter->received += size;
    return room;
}

bool mw_mailbox_add(mw_mailbox *mailbox, const mw_record *record, uint8_t **payload) {
    bool chunk = record->kind == MW_RECORD_CHUNK;
    mw_letter *letter = chunk ? find_unfinished(mailbox, record) : open_letter(mailbox, record);
    *payload = letter ? extend(mailbox, letter, record->size) : NULL;
    if (record->credit)
        account(mailbox, record);
    return letter || chunk;
}

void mw_mailbox_abandon(mw_mailbox *mailbox, const uint64_t *sender) {
    for (mw_letter *letter = mailbox->unfinished, *next; letter; letter = next) {
        next = letter->next_unfinished;
        if (sender && letter->head.sender != *sender)
            continue;
        letter->abandoned = true;
        finish(mailbox, letter);
    }
}

/* Releases what a sender is owed if its oldest message is now an unfinished one. */
static void unblock(const mw_mailbox *mailbox, uint64_t sender) {
    mw_letter *letter = mailbox->unfinished ? oldest_from(mailbox, sender) : NULL;
    if (!letter || is_finished(letter))
        return;
    for (; letter; letter = letter->next)
        if (letter->head.sender == sender)
            release(mailbox, letter);
}

void mw_mailbox_withdraw(mw_mailbox *mailbox, uint64_t sender, uint64_t sequence) {
    mw_letter *letter = mailbox->letters;
    while (letter && (letter->head.sender != sender || letter->head.sequence != sequence))
        letter = letter->next;
    if (!letter)
        return;
    if (!is_finished(letter))
        finish(mailbox, letter);
    DL_DELETE(mailbox->letters, letter);
    /* Its credit is also that of the messages before it, which may still be here. */
    if (letter->credit)
        account(mailbox, &(mw_record){.sender = sender, .credit = (uint32_t)letter->credit});
    unblock(mailbox, sender);
    mw_letter_destroy(letter);
}

mw_letter *mw_mailbox_take(mw_mailbox *mailbox) {
    mw_letter *letter = mailbox->letters;
    if (!letter || !is_finished(letter))
        return NULL;
    DL_DELETE(mailbox->letters, letter);
    release(mailbox, letter);
    unblock(mailbox, letter->head.sender);
    return letter;
}

void mw_letter_destroy(mw_letter *letter) {
    if (letter)
        mw_blob_destroy(letter->argument);
    free(letter);
}

void mw_mailbox_clear(mw_mailbox *mailbox) {
    for (mw_letter *letter = mailbox->letters, *next; letter; letter = next) {
        next = letter->next;
        mw_letter_destroy(letter);
    }
    mailbox->letters = mailbox->unfinished = NULL;
}
