/* A value on a bridge is [ticket, code, bytes]: a piece, or with a code the text of its poison. */
#include "server/modules/engine/bridges.h"

#include "api/status.h"

#include <milkweed/actor_client.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

typedef struct mw_bridge_end {
    uint64_t number;
    mw_receiver *receiver; /* or else it has ports */
    mw_error broken;       /* once set, nothing more will come */
    struct mw_bridge_end *next;
    size_t port_count;
    mw_port *ports[];
} end;

static end *find(const mw_bridge_side *side, uint64_t number, mw_error *err) {
    end *found;
    LL_SEARCH_SCALAR(side->list, found, number, number);
    if (!found && side->cut.code != MW_OK)
        mw_error_set(err, side->cut.code, "%s", side->cut.message);
    else if (!found)
        mw_error_set(err, MW_NOT_FOUND, "there is no such bridge");
    return found;
}

/* A destination that has gone does not keep the others from getting theirs. */
static mw_status send_piece(void *context, uint64_t bridge, uint64_t ticket, mw_bytes piece,
                            const mw_error *poison, mw_error *err) {
    mw_bridge_side *side = &((mw_bridge_ends *)context)->outward;
    mw_error missing;
    pthread_mutex_lock(&side->lock);
    const end *self = find(side, bridge, &missing);
    mw_status first = self ? MW_OK : MW_FAIL(err, missing.code, "%s", missing.message);
    if (poison)
        piece = (mw_bytes){(const uint8_t *)poison->message, strlen(poison->message)};
    for (size_t i = 0; self && i < self->port_count; i++) {
        mw_status status =
            mw_port_send(self->ports[i], first == MW_OK ? err : NULL, "[I, i, b]", (int64_t)ticket,
                         poison ? (int)poison->code : 0, piece.data, piece.size);
        first = first == MW_OK ? status : first;
    }
    pthread_mutex_unlock(&side->lock);
    return first;
}

/* What is left of a tensor that was given up is passed over. */
static mw_status take(mw_bridge_ends *ends, const end *self, uint64_t ticket, int *code,
                      mw_bytes *piece, mw_error *err) {
    int64_t got;
    const void *data;
    do {
        mw_value_destroy(ends->lent);
        ends->lent = NULL;
        MW_TRY(mw_receiver_take(self->receiver, ends->patience, &ends->lent, NULL, err));
        MW_TRY(mw_value_read(ends->lent, err, "[I, i, b]", &got, code, &data, &piece->size));
    } while ((uint64_t)got < ticket);
    piece->data = data;
    return (uint64_t)got == ticket
               ? MW_OK
               : MW_FAIL(err, MW_COLLECTIVE_FAILED, "it never sent this tensor");
}

static mw_outcome receive_from(mw_bridge_ends *ends, end *self, uint64_t ticket, mw_bytes *piece,
                               mw_error *err) {
    int code = 0;
    if (self->broken.code != MW_OK ||
        take(ends, self, ticket, &code, piece, &self->broken) != MW_OK) {
        mw_error_set(err, MW_COLLECTIVE_FAILED, "nothing more comes from the source: %s",
                     self->broken.message);
        return MW_OUTCOME_FAILED;
    }
    if (!code)
        return MW_OUTCOME_DONE;
    mw_error_set(err, mw_status_from_wire(code), "%.*s", (int)piece->size,
                 (const char *)piece->data);
    return MW_OUTCOME_POISONED;
}

static mw_outcome receive_piece(void *context, uint64_t bridge, uint64_t ticket, mw_bytes *piece,
                                mw_error *err) {
    mw_bridge_ends *ends = context;
    pthread_mutex_lock(&ends->inward.lock);
    end *self = find(&ends->inward, bridge, err);
    mw_outcome outcome = self ? receive_from(ends, self, ticket, piece, err) : MW_OUTCOME_FAILED;
    pthread_mutex_unlock(&ends->inward.lock);
    return outcome;
}

mw_bridges mw_bridge_ends_serve(mw_bridge_ends *ends) {
    pthread_mutex_init(&ends->outward.lock, NULL);
    pthread_mutex_init(&ends->inward.lock, NULL);
    return (mw_bridges){ends, send_piece, receive_piece};
}

static void destroy(end *self, const mw_error *why) {
    for (size_t i = 0; i < self->port_count; i++) {
        mw_status ignored = why ? mw_port_fail(self->ports[i], why, NULL) : MW_OK;
        (void)ignored;
        mw_port_destroy(self->ports[i]);
    }
    mw_receiver_destroy(self->receiver);
    free(self);
}

static mw_status create(int64_t number, size_t ports, end **self, mw_error *err) {
    if (!(*self = calloc(1, sizeof **self + ports * sizeof(mw_port *))))
        return MW_FAIL_MEMORY(err);
    (*self)->number = (uint64_t)number;
    return MW_OK;
}

static mw_status keep_if_made(mw_bridge_side *side, end *self, mw_status status) {
    pthread_mutex_lock(&side->lock);
    if (status == MW_OK)
        LL_PREPEND(side->list, self);
    else
        destroy(self, NULL);
    pthread_mutex_unlock(&side->lock);
    return status;
}

mw_status mw_bridge_ends_accept(mw_bridge_ends *ends, mw_message *message, mw_error *err) {
    int64_t number;
    end *self;
    mw_port *port = NULL;
    MW_TRY(mw_message_read(message, err, "I", &number));
    MW_TRY(create(number, 0, &self, err));
    mw_status status = mw_channel_create(mw_message_get_client(message), MW_MANY_SHOT, &port,
                                         &self->receiver, err);
    if (status == MW_OK)
        status = mw_message_reply(message, err, "P", port);
    mw_port_destroy(port);
    return keep_if_made(&ends->inward, self, status);
}

mw_status mw_bridge_ends_connect(mw_bridge_ends *ends, mw_message *message, mw_error *err) {
    int64_t number;
    const mw_value *ports;
    end *self;
    MW_TRY(mw_message_read(message, err, "{bridge: I, ports: v}", &number, &ports));
    if (mw_value_kind(ports) != MW_LIST)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "ports must be a list");
    MW_TRY(create(number, mw_value_count(ports), &self, err));
    mw_client *client = mw_message_get_client(message);
    mw_status status = MW_OK;
    mw_client_set_patience(client, ends->patience);
    while (status == MW_OK && self->port_count < mw_value_count(ports)) {
        status = mw_port_open(client, mw_value_get_item(ports, self->port_count),
                              &self->ports[self->port_count], err);
        self->port_count += status == MW_OK;
    }
    return keep_if_made(&ends->outward, self, status);
}

static void empty_and_unlock(mw_bridge_side *side, const mw_error *why) {
    for (end *next; side->list; side->list = next) {
        next = side->list->next;
        destroy(side->list, why);
    }
    pthread_mutex_unlock(&side->lock);
}

void mw_bridge_ends_clear(mw_bridge_ends *ends, const mw_error *why) {
    pthread_mutex_lock(&ends->outward.lock);
    empty_and_unlock(&ends->outward, why);
    pthread_mutex_lock(&ends->inward.lock);
    empty_and_unlock(&ends->inward, why);
    mw_value_destroy(ends->lent);
    ends->lent = NULL;
}

static void cut(mw_bridge_side *side, const mw_error *why) {
    if (pthread_mutex_trylock(&side->lock) != 0)
        return;
    side->cut = *why;
    empty_and_unlock(side, why);
}

void mw_bridge_ends_cut(mw_bridge_ends *ends, const mw_error *why) {
    cut(&ends->inward, why);
    cut(&ends->outward, why);
}
