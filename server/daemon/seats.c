#include "server/daemon/seats.h"

#include "api/status.h"
#include "server/daemon/bounds.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

typedef struct tally {
    char key[2 * (MW_NAME_MAX + 1)]; /* TENANT/ or TENANT/NAME */
    unsigned count;
} tally;

typedef struct mw_seat {
    mw_seats *seats;
    mw_stream *stream;
    mw_identity identity;
    tally *tenant, *user;
    struct mw_seat *prev, *next;
} mw_seat;

static int compare(const void *a, const void *b) {
    return strcmp(a, b);
}

static tally *hold(mw_seats *seats, const char *tenant, const char *name) {
    tally wanted = {0};
    snprintf(wanted.key, sizeof wanted.key, "%s/%s", tenant, name);
    tally **found = tfind(&wanted, &seats->tallies, compare);
    tally *held = found ? *found : malloc(sizeof *held);
    if (held && !found) {
        *held = wanted;
        if (!tsearch(held, &seats->tallies, compare)) {
            free(held);
            return NULL;
        }
    }
    if (held)
        held->count++;
    return held;
}

static void release(mw_seats *seats, tally *held) {
    if (!held || --held->count)
        return;
    tdelete(held, &seats->tallies, compare);
    free(held);
}

/* Operators and hosts get in however full the service is. */
static bool is_tenants(const mw_identity *identity) {
    return identity->role == MW_ROLE_MEMBER || identity->role == MW_ROLE_VIEWER;
}

static void vacate(void *context) {
    mw_seat *seat = context;
    mw_seats *seats = seat->seats;
    release(seats, seat->tenant);
    release(seats, seat->user);
    seats->taken -= is_tenants(&seat->identity);
    DL_DELETE(seats->all, seat);
    free(seat);
}

static mw_status check(const mw_seat *seat, mw_error *err) {
    const mw_bounds *most = &mw_daemon_bounds;
    const mw_identity *who = &seat->identity;
    if (!seat->tenant || !seat->user)
        return MW_FAIL_MEMORY(err);
    if (seat->user->count > most->streams_per_user)
        return MW_FAIL(err, MW_NO_CAPACITY, "%s has %u calls open, which is a user's limit",
                       who->name, most->streams_per_user);
    if (is_tenants(who) && seat->tenant->count > most->streams_per_tenant)
        return MW_FAIL(err, MW_NO_CAPACITY, "%s has %u calls open, which is a tenant's limit",
                       who->tenant, most->streams_per_tenant);
    if (is_tenants(who) && seat->seats->taken > most->streams)
        return MW_FAIL(err, MW_NO_CAPACITY, "the service has %u calls open, which is its limit",
                       most->streams);
    return MW_OK;
}

mw_status mw_seats_take(mw_seats *seats, mw_stream *stream, const mw_identity *identity,
                        mw_error *err) {
    mw_seat *seat = malloc(sizeof *seat);
    if (!seat)
        return MW_FAIL_MEMORY(err);
    *seat = (mw_seat){.seats = seats, .stream = stream, .identity = *identity};
    seat->tenant = hold(seats, identity->tenant, "");
    seat->user = hold(seats, identity->tenant, identity->name);
    seats->taken += is_tenants(identity);
    DL_APPEND(seats->all, seat);
    mw_status status = check(seat, err);
    if (status == MW_OK)
        mw_stream_when_freed(stream, vacate, seat);
    else
        vacate(seat);
    return status;
}

/* A stream is freed at the end of a turn at the soonest, so the list stays as it is. */
void mw_seats_expel(mw_seats *seats, mw_verdict *verdict, void *context) {
    mw_error cause;
    for (mw_seat *seat = seats->all; seat; seat = seat->next)
        if (verdict(context, &seat->identity, &cause) != MW_OK)
            mw_stream_expel(seat->stream, &cause);
}

void mw_seats_clear(mw_seats *seats, const mw_error *cause) {
    for (mw_seat *seat = seats->all, *next; seat; seat = next) {
        next = seat->next;
        mw_stream_expel(seat->stream, cause);
        mw_stream_when_freed(seat->stream, NULL, NULL);
        vacate(seat);
    }
}
