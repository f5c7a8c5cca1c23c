#include "gpu/collective/liaison.h"

#include "api/shape.h"
#include "api/status.h"
#include "gpu/collective/shared.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Of the posts, and of the books' place in shared memory. A group's key has its top bit set. */
#define KEY 1

typedef enum topic {
    QUESTION,
    ANSWER,
    QUIT,
    STUCK,
    RESUMED
} topic;

typedef struct note {
    uint32_t topic;
    uint32_t from;
    uint32_t about; /* the rank whose book is wanted, which is on the addressee's host */
    uint64_t key;   /* an inquiry's number, or a group's key */
    union {
        mw_logbook book;
        mw_finding finding;
    };
} note;

typedef struct quit_group {
    uint64_t key;
    mw_error cause;
} quit_group;

struct mw_liaison {
    mw_member member;
    uint32_t ranks;
    mw_logbook *books; /* by rank; only this host's are written */

    pthread_mutex_t lock; /* of the rest, and of this rank's book */
    mw_vector quit_groups;
    mw_finding finding; /* its ranks have not resumed */
    uint64_t inquiries;
    mw_testimony *testimonies; /* during one */
};

mw_status mw_liaison_create(const mw_member *member, mw_liaison **liaison, mw_error *err) {
    uint32_t ranks = mw_shape_count(member->shape);
    void *books;
    MW_TRY(mw_shared_map(member->links, KEY, ranks * sizeof(mw_logbook), &books, err));
    if (!(*liaison = malloc(sizeof **liaison))) {
        munmap(books, ranks * sizeof(mw_logbook));
        return MW_FAIL_MEMORY(err);
    }
    **liaison = (mw_liaison){*member, ranks, books, .lock = PTHREAD_MUTEX_INITIALIZER};
    /* An earlier incarnation may have written it. */
    (*liaison)->books[member->rank] = (mw_logbook){0};
    return MW_OK;
}

void mw_liaison_destroy(mw_liaison *liaison) {
    if (!liaison)
        return;
    munmap(liaison->books, liaison->ranks * sizeof(mw_logbook));
    mw_vector_clear(&liaison->quit_groups);
    pthread_mutex_destroy(&liaison->lock);
    free(liaison);
}

/* These need the lock. */

static void hear(mw_liaison *self, note *news);

/* A rank that cannot be reached has failed, which is known by other means. */
static void tell(mw_liaison *self, uint32_t rank, note *news) {
    const mw_links *links = self->member.links;
    news->from = self->member.rank;
    if (rank == news->from)
        hear(self, news);
    else
        links->post(links->context, rank, KEY, (mw_bytes){(uint8_t *)news, sizeof *news}, NULL);
}

static void take_answer(mw_liaison *self, const note *news) {
    if (!self->testimonies || news->key != self->inquiries)
        return;
    mw_testimony *testimony = &self->testimonies[news->about];
    testimony->answered |= news->from == news->about;
    testimony->has_book = true;
    testimony->book = news->book;
    mw_logbook_mend(&testimony->book, self->ranks);
}

static const mw_error *find_quit(const mw_liaison *self, uint64_t key) {
    const quit_group *groups = (const quit_group *)self->quit_groups.data;
    for (size_t i = 0; i < self->quit_groups.size / sizeof *groups; i++)
        if (groups[i].key == key)
            return &groups[i].cause;
    return NULL;
}

/* Gives the count if it is not there. */
static uint32_t find_stuck(const mw_finding *finding, uint32_t rank) {
    uint32_t index = 0;
    while (index < finding->count && finding->stuck[index] != rank)
        index++;
    return index;
}

static void take_finding(mw_finding *known, const mw_finding *news) {
    known->error = news->error;
    for (uint32_t i = 0; i < news->count && i < MW_STUCK_MAX && known->count < MW_STUCK_MAX; i++)
        if (find_stuck(known, news->stuck[i]) == known->count)
            known->stuck[known->count++] = news->stuck[i];
}

static void acquit(mw_finding *finding, uint32_t rank) {
    uint32_t index = find_stuck(finding, rank);
    if (index < finding->count)
        finding->stuck[index] = finding->stuck[--finding->count];
}

static void hear(mw_liaison *self, note *news) {
    mw_error *error = &news->finding.error;
    if (news->topic == QUIT || news->topic == STUCK) {
        error->code = mw_status_from_wire((int)error->code);
        error->message[sizeof error->message - 1] = '\0';
    }
    if (news->topic == QUESTION)
        tell(self, news->from,
             &(note){ANSWER, .about = news->about, news->key, .book = self->books[news->about]});
    else if (news->topic == ANSWER)
        take_answer(self, news);
    else if (news->topic == QUIT && !find_quit(self, news->key))
        mw_vector_append(&self->quit_groups, &(quit_group){news->key, *error}, sizeof(quit_group));
    else if (news->topic == STUCK)
        take_finding(&self->finding, &news->finding);
    else if (news->topic == RESUMED)
        acquit(&self->finding, news->from);
}

static void take_news(mw_liaison *self) {
    const mw_links *links = self->member.links;
    note news;
    for (mw_bytes post;
         links->receive(links->context, MW_LINK_ANY_RANK, KEY, 0, &post, NULL) == MW_OK;) {
        if (post.size != sizeof news)
            continue;
        memcpy(&news, post.data, sizeof news);
        if (news.from < self->ranks && news.about < self->ranks)
            hear(self, &news);
    }
}

/* Gives the first rank on the host of `rank` that has answered, or else `rank`. */
static uint32_t find_neighbour(const mw_liaison *self, uint32_t rank) {
    const mw_links *links = self->member.links;
    uint32_t host = links->host_of(links->context, rank);
    uint32_t other = rank;
    while (other > 0 && links->host_of(links->context, other - 1) == host)
        other--;
    for (; other < self->ranks && links->host_of(links->context, other) == host; other++)
        if (self->testimonies[other].answered)
            return other;
    return rank;
}

static bool is_owed(mw_liaison *self, uint32_t rank, bool by_neighbours) {
    const mw_links *links = self->member.links;
    mw_testimony *testimony = &self->testimonies[rank];
    testimony->failed =
        rank != self->member.rank && links->check_peer(links->context, rank, NULL) != MW_OK;
    return !testimony->has_book &&
           (by_neighbours ? find_neighbour(self, rank) != rank : !testimony->failed);
}

/* It lets go of the lock while it waits. */
static void ask_round(mw_liaison *self, bool by_neighbours) {
    const mw_clock *clock = self->member.clock;
    for (uint32_t rank = 0; rank < self->ranks; rank++)
        if (is_owed(self, rank, by_neighbours))
            tell(self, by_neighbours ? find_neighbour(self, rank) : rank,
                 &(note){QUESTION, .about = rank, self->inquiries});
    int64_t start = clock->now(clock->context);
    for (uint32_t rank = 0; rank < self->ranks; rank++) {
        while (is_owed(self, rank, by_neighbours) &&
               clock->now(clock->context) - start < MW_ANSWER_TIME) {
            pthread_mutex_unlock(&self->lock);
            clock->sleep(clock->context, MW_ANSWER_TIME / 200);
            pthread_mutex_lock(&self->lock);
            take_news(self);
        }
    }
}

/* These take it. */

void mw_liaison_serve(mw_liaison *liaison) {
    pthread_mutex_lock(&liaison->lock);
    take_news(liaison);
    pthread_mutex_unlock(&liaison->lock);
}

mw_logbook_entry *mw_liaison_enter(mw_liaison *liaison, uint64_t group, uint64_t number,
                                   const mw_collective *collective) {
    pthread_mutex_lock(&liaison->lock);
    mw_logbook_entry *entry =
        mw_logbook_add(&liaison->books[liaison->member.rank], group, number, collective);
    pthread_mutex_unlock(&liaison->lock);
    return entry;
}

void mw_liaison_leave(mw_liaison *liaison, mw_logbook_entry *entry) {
    pthread_mutex_lock(&liaison->lock);
    entry->waiting = false;
    pthread_mutex_unlock(&liaison->lock);
}

void mw_liaison_quit(mw_liaison *liaison, uint64_t group, const mw_party *party,
                     const mw_error *cause) {
    note news = {QUIT, .key = group, .finding.error = *cause};
    pthread_mutex_lock(&liaison->lock);
    bool known = find_quit(liaison, group);
    for (uint32_t index = 0; !known && index < mw_party_size(party); index++)
        tell(liaison, mw_party_rank(party, index), &news);
    pthread_mutex_unlock(&liaison->lock);
}

mw_status mw_liaison_check_group(mw_liaison *liaison, uint64_t group, mw_error *err) {
    pthread_mutex_lock(&liaison->lock);
    take_news(liaison);
    const mw_error *cause = find_quit(liaison, group);
    mw_status status = cause ? MW_FAIL(err, cause->code, "%s", cause->message) : MW_OK;
    pthread_mutex_unlock(&liaison->lock);
    return status;
}

bool mw_liaison_inquire(mw_liaison *liaison, uint64_t group, uint32_t awaited,
                        mw_finding *finding) {
    pthread_mutex_lock(&liaison->lock);
    bool unopposed = !liaison->testimonies;
    if (unopposed && (liaison->testimonies = calloc(liaison->ranks, sizeof(mw_testimony)))) {
        liaison->inquiries++;
        ask_round(liaison, false);
        ask_round(liaison, true);
    }
    if (unopposed) {
        mw_inquest_hold(&liaison->member, group, awaited, liaison->testimonies, finding);
        free(liaison->testimonies);
        liaison->testimonies = NULL;
    }
    pthread_mutex_unlock(&liaison->lock);
    return unopposed;
}

static void tell_all(mw_liaison *self, note *news) {
    pthread_mutex_lock(&self->lock);
    for (uint32_t rank = 0; rank < self->ranks; rank++)
        tell(self, rank, news);
    pthread_mutex_unlock(&self->lock);
}

void mw_liaison_announce(mw_liaison *liaison, const mw_finding *finding) {
    if (finding->count)
        tell_all(liaison, &(note){STUCK, .finding = *finding});
}

mw_status mw_liaison_check_stuck(mw_liaison *liaison, const mw_party *party, mw_error *err) {
    const mw_finding *finding = &liaison->finding;
    pthread_mutex_lock(&liaison->lock);
    take_news(liaison);
    bool found = !party && finding->count;
    for (uint32_t i = 0; party && finding->count && i < mw_party_size(party); i++) {
        uint32_t rank = mw_party_rank(party, i);
        found |= rank != liaison->member.rank && find_stuck(finding, rank) < finding->count;
    }
    mw_status status =
        found ? MW_FAIL(err, finding->error.code, "%s", finding->error.message) : MW_OK;
    pthread_mutex_unlock(&liaison->lock);
    return status;
}

bool mw_liaison_is_stuck(mw_liaison *liaison) {
    pthread_mutex_lock(&liaison->lock);
    bool stuck = find_stuck(&liaison->finding, liaison->member.rank) < liaison->finding.count;
    pthread_mutex_unlock(&liaison->lock);
    return stuck;
}

void mw_liaison_resume(mw_liaison *liaison) {
    tell_all(liaison, &(note){.topic = RESUMED});
}
