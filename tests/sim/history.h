/* What has been sent, run, broken and heard in one schedule, and the rules that it must obey. Each
 * rule is checked in the step that could break it. */
#ifndef MW_TESTS_SIM_HISTORY_H
#define MW_TESTS_SIM_HISTORY_H

#include "api/vector.h"

#include <milkweed/event.h>

struct mw_future;

#define RANKS_MAX 6
#define USERS_MAX 8
#define MESHES_MAX 8
#define MESSAGES_MAX 512
#define MEMBERS_MAX 512
#define FILLER_MAX (2 << 20)

#define ENDPOINT "work"
/* In an error's message, the number of the failure that caused it follows this. */
#define FAILURE_MARK " #"

typedef struct sim_mesh {
    uint64_t id; /* 0 unless its spawn has succeeded */
    unsigned owner;
    struct sim_mesh *landlord;
    uint32_t size, restarts;
    bool restart_all;
    bool ending;       /* it has been told to stop, or its owner has gone */
    int drains_before; /* its owner's casts before this message came before the Stop */
    uint32_t lost;     /* the ranks whose host its owner has heard to be lost, as bits */
    uint32_t given_up; /* and those that it has heard will not be restarted */
} sim_mesh;

/* One incarnation of an actor. */
typedef struct sim_member {
    uint64_t mesh;
    uint32_t rank, incarnation;
    bool alive;
    int born;         /* the first message that was sent after its init */
    unsigned failure; /* that it died of, if its owner must hear of that */
    bool heard;
} sim_member;

typedef struct sim_message {
    int id;
    unsigned sender;
    sim_mesh *mesh;
    uint32_t ranks; /* as bits, like the next two */
    uint32_t ran;
    uint32_t skipped; /* by a member that went on to what was sent later */
    size_t size, reply_size;
    uint64_t first, last;   /* the sequence numbers of its requests */
    unsigned service_kills; /* before it was sent */
    bool from_actor, cast, reduced;
    bool may_give_up; /* it has a deadline, or was cancelled */
    bool acknowledged;
    bool unsent;   /* its sender was told that nobody would get it */
    bool doubtful; /* or that some may not */
} sim_message;

typedef struct sim_records {
    sim_mesh meshes[MESHES_MAX];
    sim_member members[MEMBERS_MAX];
    sim_message messages[MESSAGES_MAX];
    int mesh_count, member_count, message_count;
    unsigned failures, service_kills;
    bool hosts_harmed; /* whether a host has had cause to be lost */
    bool peers_cut;
    mw_vector heard;
} sim_records;

extern sim_records sim_history;

void sim_history_clear(void);
sim_mesh *sim_history_add_mesh(sim_mesh mesh);
sim_message *sim_history_add_message(sim_message message);

/* What a message's argument and its large replies are filled with, and what a member answers. */
const uint8_t *sim_filler(const sim_message *message);
int sim_answer(const sim_message *message, uint32_t rank);

/* The actors' side. */
sim_member *sim_history_add_member(uint64_t mesh, uint32_t rank, uint32_t incarnation);
void sim_history_ready(sim_member *member);
const sim_message *sim_history_run(const sim_member *member, int id, mw_bytes filler);
/* It was told to stop, and has emptied its mailbox. */
void sim_history_drained(const sim_member *member);
unsigned sim_history_new_failure(void);
void sim_history_end_member(sim_member *member, unsigned failure);

/* The senders' side. */
void sim_history_refuse(unsigned sender, uint64_t sequence, const mw_error *cause);
void sim_history_acknowledge(unsigned sender, uint64_t through);
/* `closed` says whether the sender's link has. */
void sim_history_end_call(const sim_message *call, struct mw_future *future, bool closed);
void sim_history_hear(unsigned owner, const mw_event *event);

/* What must still happen before the schedule is at rest, or NULL. */
const char *sim_history_find_debt(void);
/* For a call to a whole mesh, made at rest. */
void sim_history_check_roll_call(const sim_message *call);

#endif
