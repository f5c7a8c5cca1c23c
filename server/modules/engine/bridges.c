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

static end *find(const mw_bridge_ends *ends, uint64_t number, bool receives) {
    end *each = ends->list;
    while (each && (each->number != number || (each->receiver != NULL) != receives))
        each = each->next;
    return each;
}

static mw_status fail_missing(mw_error *err) {
    return MW_FAIL(err, MW_NOT_FOUND, "there is no such bridge");
}

/* A destination that has gone does not keep the others from getting theirs. */
static mw_status send_piece(void *context, uint64_t bridge, uint64_t ticket, mw_bytes piece,
                            const mw_error *poison, mw_error *err) {
    const end *self = find(context, bridge, false);
    mw_status first = self ? MW_OK : fail_missing(err);
    if (poison)
        piece = (mw_bytes){(const uint8_t *)poison->message, strlen(poison->message)};
    for (size_t i = 0; self && i < self->port_count; i++) {
        mw_status status =
            mw_port_send(self->ports[i], first == MW_OK ? err : NULL, "[I, i, b]", (int64_t)ticket,
                         poison ? (int)poison->code : 0, piece.data, piece.size);
        first = first == MW_OK ? status : first;
    }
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

static mw_outcome receive_piece(void *context, uint64_t bridge, uint64_t ticket, mw_bytes *piece,
                                mw_error *err) {
    end *self = find(context, bridge, true);
    int code = 0;
    if (!self) {
        fail_missing(err);
        return MW_OUTCOME_FAILED;
    }
    if (self->broken.code != MW_OK ||
        take(context, self, ticket, &code, piece, &self->broken) != MW_OK) {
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

mw_bridges mw_bridge_ends_serve(mw_bridge_ends *ends) {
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

static mw_status keep_if_made(mw_bridge_ends *ends, end *self, mw_status status) {
    if (status == MW_OK)
        LL_PREPEND(ends->list, self);
    else
        destroy(self, NULL);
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
    return keep_if_made(ends, self, status);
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
    return keep_if_made(ends, self, status);
}

void mw_bridge_ends_clear(mw_bridge_ends *ends, const mw_error *why) {
    for (end *next; ends->list; ends->list = next) {
        next = ends->list->next;
        destroy(ends->list, why);
    }
    mw_value_destroy(ends->lent);
    ends->lent = NULL;
}
