/* The decisions of a mesh's restart policy. It does no I/O and reads no clock. */
#ifndef MW_SERVER_SERVICE_RESTARTER_H
#define MW_SERVER_SERVICE_RESTARTER_H

#include <stdbool.h>
#include <stdint.h>

typedef enum mw_member_state {
    MW_MEMBER_UP,      /* or starting */
    MW_MEMBER_WAITING, /* it has failed, and is to be restarted */
    MW_MEMBER_DOWN,    /* for good */
} mw_member_state;

typedef struct mw_member_record {
    mw_member_state state;
    uint32_t restarts;
    int64_t due;
} mw_member_record;

/* Its owner sets the first five fields, and zeroes the rest and the members. */
typedef struct mw_restarter {
    uint32_t limit;
    bool whole_mesh;
    int64_t backoff; /* nanoseconds, as all times here */
    uint32_t size;
    mw_member_record *members;

    uint32_t waiting; /* how many members are */
    int64_t due;      /* of the whole mesh */
} mw_restarter;

typedef enum mw_restart_event_kind {
    MW_RESTART_TICK,
    MW_RESTART_FAILED,
    MW_RESTART_LOST, /* with their host, so they cannot come back */
} mw_restart_event_kind;

typedef struct mw_restart_event {
    mw_restart_event_kind kind;
    uint32_t first, count;
} mw_restart_event;

typedef struct mw_restart_actions {
    bool will_restart; /* the members that the event is about */
    bool halt;         /* every member, each of which then fails */
    /* Members to start again now. Only a tick gives any. */
    uint32_t first, count, incarnation;
    int64_t tick; /* a tick is needed by then, besides any asked for earlier; or MW_NEVER */
} mw_restart_actions;

/* A whole mesh starts again only once every member has failed, so that no two incarnations meet. */
mw_restart_actions mw_restarter_step(mw_restarter *self, mw_restart_event event, int64_t now);

#endif
