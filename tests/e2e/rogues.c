/* The class "rogue", which goes round the SDK to give its agent bad input. */
#include "api/wire.h"
#include "client/sdk/session.h"
#include "server/proc/actor.h"

#include <milkweed/actor_client.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Their tags take two bytes where one would do. Packed again they are a third shorter, and so get
 * too small a budget to be decoded. */
static void append_unknown_fields(mw_vector *message, size_t count) {
    while (count--)
        mw_vector_append(message, (uint8_t[]){0xf8, 0, 0}, 3);
}

static void wrap(mw_vector *message, uint32_t field) {
    mw_vector outer = {0};
    mw_wire_append_bytes(&outer, field, message->data, message->size);
    mw_vector_clear(message);
    *message = outer;
}

static mw_status send_dense_request(void *state, mw_message *message, mw_error *err) {
    (void)state;
    mw_client *client = mw_message_get_client(message);
    mw_vector request = {0};
    append_unknown_fields(&request, 65536);
    wrap(&request, PB__REQUEST__KIND_LIST_HOSTS);
    pthread_mutex_lock(&client->lock);
    mw_wire_append_varint(&request, 1, ++client->sequence);
    wrap(&request, 1);
    uint8_t *room = mw_outbox_extend(&client->outbox, request.size);
    if (room)
        memcpy(room, request.data, request.size);
    pthread_mutex_unlock(&client->lock);
    mw_vector_clear(&request);
    return mw_await(mw_list_hosts(client), err);
}

/* One end of a connection to itself, whose last close waits for a reader that never reads. */
static int open_lingering_socket(void) {
    static const char filling[1 << 16];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int end = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || end < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
        connect(end, (struct sockaddr *)&address, size) != 0 ||
        setsockopt(end, SOL_SOCKET, SO_LINGER, &(struct linger){1, 40}, sizeof(struct linger)) != 0)
        return -1;
    while (send(end, filling, sizeof filling, MSG_DONTWAIT) > 0)
        continue;
    return end;
}

/* The agent reads the descriptor when the actor shares a buffer, here with itself. */
static mw_status give_lingering_socket(void *state, mw_message *message, mw_error *err) {
    (void)state;
    mw_client *client = mw_message_get_client(message);
    mw_buffer *own;
    mw_buffer *opened = NULL;
    mw_value *reference;
    int fd = open_lingering_socket();
    if (fd < 0 || !client->home->give_descriptor((mw_pipe_key){0}, fd))
        return MW_FAIL(err, MW_IO_ERROR, "cannot give a socket");
    close(fd);
    MW_TRY(mw_buffer_allocate(client, 1, MW_READ_ONLY, &own, err));
    mw_status status = mw_value_create(&reference, err, "B", own);
    if (status == MW_OK)
        status = mw_buffer_open(client, reference, &opened, err);
    mw_value_destroy(reference);
    mw_buffer_destroy(opened);
    mw_buffer_destroy(own);
    return status;
}

/* With the argument true, it adds an endpoint with dense unknown fields to its description. */
static mw_status init(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)err;
    mw_vector *description = &mw_message_get_actor(message)->loaded.description;
    mw_vector endpoint = {0};
    if (mw_value_kind(mw_message_get_argument(message)) == MW_NULL)
        return MW_OK;
    mw_wire_append_bytes(&endpoint, 1, "extra", 5);
    append_unknown_fields(&endpoint, 32768);
    mw_wire_append_bytes(description, 4, endpoint.data, endpoint.size);
    mw_vector_clear(&endpoint);
    return MW_OK;
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(send_dense_request, "", ""),
    MW_ENDPOINT(give_lingering_socket, "", ""),
    {0},
};

static const mw_class rogue_class = {.name = "rogue", .init = init, .endpoints = endpoints};

MW_MODULE(&rogue_class);
