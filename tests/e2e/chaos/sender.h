/* Random numbered messages to the class "witness", from a client or an actor, and the journal that
 * has what becomes of them. history.py describes its lines. */
#ifndef MW_TESTS_E2E_CHAOS_SENDER_H
#define MW_TESTS_E2E_CHAOS_SENDER_H

#include <milkweed/event.h>
#include <milkweed/mesh.h>

#define SENDER_WINDOW 24
#define NAME_SIZE 64

/* Adds a line to the file $CHAOS_JOURNAL, in one write. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Lends PADDING_MAX bytes that depend on the number. */
#define PADDING_MAX (3 << 20)
const uint8_t *padding_for(int number);

typedef enum restart_policy {
    NEVER,
    RANK,
    ALL
} restart_policy;

/* A mesh of two hosts. */
typedef struct target {
    mw_mesh *mesh;
    char name[NAME_SIZE];
    restart_policy policy;
} target;

typedef struct pending_call {
    mw_future *future;
    int number;
    uint32_t first, count;
} pending_call;

typedef struct sender {
    mw_client *client;
    char name[NAME_SIZE];
    unsigned short random[3];
    int number;
    pending_call calls[SENDER_WINDOW];
    size_t next_call;
} sender;

uint32_t sender_draw(sender *self, uint32_t bound);

/* A call or a cast, to one member, to one host's or to all. */
void sender_send(sender *self, const target *to);

/* Has a member of `through` send to `to`, or with NULL to a mesh that it spawns. */
void sender_relay(sender *self, const target *through, const target *to);

/* The context is the sender that owns the mesh. */
void note_failure(const mw_event *event, void *owner);

/* Waits for every call, and flushes the casts. */
void sender_settle(sender *self);

/* A spawn has a random shape and restart policy. If it fails, the mesh is NULL. */
void sender_spawn(sender *self, const char *module, target *out);
void sender_stop(sender *self, target *mesh);

#endif
