#include "gpu/collective/inquest.h"

#include "api/clock.h"
#include "api/shape.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* On its way to the user an error gains a source line, a point, a mesh and a host. */
    REPORT_MAX = 760,
    RUNS_MAX = 6
};

typedef struct suspect {
    bool queued, stuck, reported;
    char text[MW_LOGBOOK_TEXT_MAX + 32];
} suspect;

typedef struct inquest {
    const mw_testimony *testimonies;
    uint32_t ranks;
    suspect *suspects;
    uint32_t *queue; /* of the ranks that somebody waits for */
    uint32_t queued;
} inquest;

__attribute__((format(printf, 2, 3))) static void say(mw_error *report, const char *format, ...) {
    size_t length = strlen(report->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->message + length, sizeof report->message - length, format, arguments);
    va_end(arguments);
}

static bool blame_the_silent(const inquest *self) {
    bool found = false;
    for (uint32_t rank = 0; rank < self->ranks; rank++) {
        const mw_testimony *testimony = &self->testimonies[rank];
        self->suspects[rank].stuck = !testimony->answered && !testimony->failed;
        found |= self->suspects[rank].stuck;
    }
    return found;
}

static void queue_absentees(inquest *self, const mw_logbook_entry *collective) {
    for (uint32_t index = 0; index < mw_party_size(&collective->party); index++) {
        uint32_t rank = mw_party_rank(&collective->party, index);
        if (self->suspects[rank].queued || self->testimonies[rank].failed ||
            mw_logbook_has_joined(&self->testimonies[rank].book, collective))
            continue;
        self->suspects[rank].queued = true;
        self->queue[self->queued++] = rank;
    }
}

/* Of the collectives in which a rank waits: that of one group, or with 0 all. False if it has none.
 */
static bool follow(inquest *self, uint32_t rank, uint64_t group) {
    const mw_logbook_entry *entries = self->testimonies[rank].book.entries;
    bool waits = false;
    for (const mw_logbook_entry *each = entries; each < entries + MW_LOGBOOK_ENTRIES; each++) {
        if (each->waiting && (!group || each->group == group)) {
            queue_absentees(self, each);
            waits = true;
        }
    }
    return waits;
}

static void blame_the_absent(inquest *self, uint32_t rank, uint64_t group) {
    follow(self, rank, group);
    for (uint32_t next = 0; next < self->queued; next++)
        self->suspects[self->queue[next]].stuck = !follow(self, self->queue[next], 0);
}

static void describe(const mw_testimony *testimony, suspect *subject) {
    char book[MW_LOGBOOK_TEXT_MAX] = "";
    if (testimony->has_book)
        mw_logbook_format(&testimony->book, book);
    const char *state = testimony->failed ? "failed" : testimony->answered ? "" : "no answer";
    snprintf(subject->text, sizeof subject->text, "%s%s%s", state, *state && *book ? "; " : "",
             book);
}

static bool is_alike(const inquest *self, uint32_t rank, const suspect *model) {
    return rank < self->ranks && self->suspects[rank].stuck == model->stuck &&
           strcmp(self->suspects[rank].text, model->text) == 0;
}

/* Writes the line of the ranks that are like `first`, and gives their number. */
static uint32_t write_line(const inquest *self, uint32_t first, mw_error *line) {
    const suspect *model = &self->suspects[first];
    mw_error list = {0};
    uint32_t count = 0;
    for (uint32_t rank = first, runs = 0; rank < self->ranks; rank++) {
        uint32_t start = rank;
        for (; is_alike(self, rank, model); rank++, count++)
            self->suspects[rank].reported = true;
        if (rank > start && ++runs <= RUNS_MAX)
            say(&list, rank - start > 1 ? "%s%u-%u" : "%s%u", runs > 1 ? "," : "", start, rank - 1);
        else if (rank > start && runs == RUNS_MAX + 1)
            say(&list, ",...");
    }
    say(line, "\n  rank%s %s: %s", count > 1 ? "s" : "", list.message, model->text);
    return count;
}

/* Those that are stuck come first. */
static void list_ranks(const inquest *self, mw_error *report) {
    uint32_t left = self->ranks;
    for (uint32_t rank = 0; rank < self->ranks; rank++)
        describe(&self->testimonies[rank], &self->suspects[rank]);
    for (size_t turn = 0; turn < 2 * (size_t)self->ranks; turn++) {
        uint32_t rank = (uint32_t)(turn % self->ranks);
        mw_error line = {0};
        if (self->suspects[rank].reported || (turn < self->ranks && !self->suspects[rank].stuck))
            continue;
        uint32_t count = write_line(self, rank, &line);
        if (strlen(report->message) + strlen(line.message) > REPORT_MAX)
            break;
        say(report, "%s", line.message);
        left -= count;
    }
    if (left)
        say(report, "\n  and %u more", left);
}

static void say_rank(mw_error *report, const mw_member *member, uint32_t rank) {
    char point[MW_SHAPE_TEXT_MAX];
    say(report, "rank %u (%s)", rank, mw_shape_format_point(member->shape, rank, point));
}

static void name_the_stuck(const inquest *self, const mw_member *member, mw_finding *finding) {
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < self->ranks; rank++)
        if (self->suspects[rank].stuck && count++ < MW_STUCK_MAX)
            finding->stuck[finding->count++] = rank;
    if (!count)
        return;
    say_rank(&finding->error, member, finding->stuck[0]);
    say(&finding->error, ", which %s",
        self->testimonies[finding->stuck[0]].answered ? "is stuck or was not sent the collective"
                                                      : "does not answer");
    if (count > 1)
        say(&finding->error, ", and for %u more", count - 1);
}

void mw_inquest_hold(const mw_member *member, uint64_t group, uint32_t awaited,
                     const mw_testimony *testimonies, mw_finding *finding) {
    uint32_t ranks = mw_shape_count(member->shape);
    inquest self = {testimonies, ranks, calloc(ranks, sizeof(suspect)),
                    .queue = calloc(ranks, sizeof(uint32_t))};
    bool informed = testimonies && self.suspects && self.queue;
    *finding = (mw_finding){.error.code = MW_COLLECTIVE_FAILED};
    say(&finding->error, "waited %g s for ", (double)member->patience / MW_SECOND);
    if (informed && !blame_the_silent(&self))
        blame_the_absent(&self, member->rank, group);
    if (informed)
        name_the_stuck(&self, member, finding);
    if (!finding->count && awaited == MW_LINK_ANY_RANK) {
        say(&finding->error, "the device to finish it");
    } else if (!finding->count) {
        say_rank(&finding->error, member, awaited);
        say(&finding->error, ": was every member sent the same collectives, in the same order?");
    }
    if (informed)
        list_ranks(&self, &finding->error);
    free(self.suspects);
    free(self.queue);
}
