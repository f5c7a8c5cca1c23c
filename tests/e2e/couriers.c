/* The class "courier", which does as a client what the tests tell it to. */
#include <milkweed/actor_client.h>
#include <milkweed/milkweed.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct courier {
    mw_actor *actor;
    mw_client *client;
    mw_mesh *mesh; /* the last that it was given or spawned */
    mw_port *ports[4];
    size_t port_count;
    mw_receiver *receiver;
    int notes;
    int farewells; /* the steps that its cleanup casts to `mesh` */
} courier;

static const char zeros[32 << 20];

static mw_status meet(courier *self, const mw_value *reference, mw_error *err) {
    if (!reference)
        return MW_OK;
    mw_mesh_destroy(self->mesh);
    return mw_await_mesh(mw_mesh_open(self->client, reference), &self->mesh, err);
}

static mw_status reply_with(mw_message *message, mw_future *future, mw_error *err) {
    mw_value *value;
    MW_TRY(mw_await_value(future, &value, err));
    mw_status status = mw_message_reply(message, err, "v", value);
    mw_value_destroy(value);
    return status;
}

static mw_status relay(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const mw_value *to = NULL, *argument = NULL;
    const char *endpoint;
    int reducer = 0, members = 0;
    mw_call_options options = {.size = sizeof options};
    MW_TRY(mw_message_read(
        message, err,
        "{to?: M, endpoint: s, argument?: v, reducer?: i, members?: i, timeout?: f, keep?: s}", &to,
        &endpoint, &argument, &reducer, &members, &options.timeout, &options.keep));
    MW_TRY(meet(self, to, err));
    options.reducer = (mw_reducer)reducer;
    options.members = (mw_members)members;
    return reply_with(message, mw_call_with(self->mesh, endpoint, &options, "v", argument), err);
}

static mw_status cast_steps(const courier *self, int count, size_t size, mw_error *err) {
    for (int number = 0; number < count; number++)
        MW_TRY(mw_cast(self->mesh, "step", err, "{lane: i, number: i, padding: b}",
                       (int)mw_actor_rank(self->actor), number, zeros,
                       number % 5 ? size % 1000 : size));
    return MW_OK;
}

/* Casts steps to testers, every fifth with `size` bytes; then waits until they have been handled,
 * or stops the testers. */
static mw_status burst(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const mw_value *to;
    int count, size;
    bool stop = false;
    double patience = 60;
    MW_TRY(mw_message_read(message, err, "{to: M, count: i, size: i, stop?: t, patience?: f}", &to,
                           &count, &size, &stop, &patience));
    MW_TRY(meet(self, to, err));
    mw_client_set_patience(self->client, patience);
    MW_TRY(cast_steps(self, count, (size_t)size, err));
    return mw_await(stop ? mw_stop(self->mesh, 60) : mw_barrier(self->mesh), err);
}

/* Blocks until the named pipe has been opened and closed. */
static mw_status wait_at(const char *path) {
    char byte;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, &byte, 1) < 0)
        return MW_IO_ERROR;
    close(fd);
    return MW_OK;
}

static mw_status tell(const char *path, mw_status outcome) {
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, &(char){(char)outcome}, 1) != 1)
        return MW_IO_ERROR;
    close(fd);
    return MW_OK;
}

static mw_status hold(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *path;
    MW_TRY(mw_message_read(message, err, "s", &path));
    return wait_at(path);
}

/* Waits at the first named pipe, calls "count" on the mesh that it has met, and writes the status
 * to the second. */
static mw_status count_on_cue(void *state, mw_message *message, mw_error *err) {
    const courier *self = state;
    const char *cue, *outcome;
    MW_TRY(mw_message_read(message, err, "[s, s]", &cue, &outcome));
    MW_TRY(wait_at(cue));
    return tell(outcome, mw_await(mw_call(self->mesh, "count", ""), NULL));
}

/* The same behind 96 MiB of requests for the service, and with a limit on the wait. */
static mw_status pester_on_cue(void *state, mw_message *message, mw_error *err) {
    const courier *self = state;
    const char *cue, *outcome;
    mw_value *padding;
    MW_TRY(mw_message_read(message, err, "[s, s]", &cue, &outcome));
    MW_TRY(wait_at(cue));
    MW_TRY(mw_value_create(&padding, err, "b", zeros, (size_t)4 << 20));
    mw_spawn_options nameless = {.size = sizeof nameless, .init = padding, .detached = true};
    for (int i = 0; i < 24; i++)
        mw_future_destroy(mw_spawn(self->client, "", "probe", &nameless));
    mw_value_destroy(padding);
    mw_future *call = mw_call(self->mesh, "count", "");
    mw_status told = tell(outcome, mw_future_wait(call, 2, NULL));
    MW_TRY(mw_await(call, err));
    return told;
}

/* Casts bytes, and waits only until the hosts have them. */
static mw_status flood(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const mw_value *to;
    const char *endpoint;
    int count, size;
    MW_TRY(mw_message_read(message, err, "[M, s, i, i]", &to, &endpoint, &count, &size));
    MW_TRY(meet(self, to, err));
    while (count-- > 0)
        MW_TRY(mw_cast(self->mesh, endpoint, err, "b", zeros, (size_t)size));
    return mw_client_flush(self->client, 60, err);
}

static mw_status fetch_result(void *state, mw_message *message, mw_error *err) {
    const char *name;
    MW_TRY(mw_message_read(message, err, "s", &name));
    return reply_with(message, mw_fetch_result(((courier *)state)->client, name), err);
}

static void count_line(const mw_log_line *line, void *count) {
    *(int *)count += !line->lost;
}

/* Replies with the number of lines, once the named mesh has ended. */
static mw_status follow_logs(void *state, mw_message *message, mw_error *err) {
    const char *name;
    int count = 0;
    mw_logs_options options = {sizeof options, true, count_line, &count};
    MW_TRY(mw_message_read(message, err, "s", &name));
    MW_TRY(mw_await(mw_logs(((courier *)state)->client, name, &options), err));
    return mw_message_reply(message, err, "i", count);
}

static mw_status say(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *text;
    MW_TRY(mw_message_read(message, err, "s", &text));
    return puts(text) < 0 ? MW_IO_ERROR : MW_OK;
}

static mw_status note(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "i", ++((courier *)state)->notes);
}

static mw_status wait_for_self(void *state, mw_message *message, mw_error *err) {
    const courier *self = state;
    const char *how;
    MW_TRY(mw_message_read(message, err, "s", &how));
    const mw_mesh *all = mw_actor_get_mesh(self->actor);
    if (strcmp(how, "stop") == 0)
        return mw_await(mw_stop(all, 60), err);
    mw_future *call =
        mw_call_stream(strcmp(how, "one") == 0 ? mw_actor_get_self(self->actor) : all, "note", "");
    mw_status status = MW_OK;
    uint32_t rank;
    const mw_value *reply;
    int replies = 0;
    if (strcmp(how, "stream") != 0)
        status = mw_await(mw_future_all(&call, 1), err);
    while (status == MW_OK &&
           (status = mw_future_next(call, MW_FOREVER, &rank, &reply, err)) == MW_OK)
        replies++;
    mw_future_destroy(call);
    return MW_FAIL(err, status, "after %d replies: %s", replies, err->message);
}

static mw_status spawn_from(courier *self, const mw_value *order, mw_error *err) {
    const char *class_name, *shape = NULL, *where = "";
    mw_spawn_options options = {.size = sizeof options};
    MW_TRY(mw_value_read(
        order, err, "{class: s, shape?: s, where?: s, module?: s, init?: v, farewells?: i}",
        &class_name, &shape, &where, &options.module, &options.init, &self->farewells));
    options.beside = strcmp(where, "host") == 0 ? mw_actor_get_host(self->actor) : NULL;
    mw_mesh_destroy(self->mesh);
    return mw_await_mesh(strcmp(where, "proc") == 0
                             ? mw_spawn_actors(mw_actor_get_proc(self->actor), class_name, &options)
                             : mw_spawn(self->client, shape, class_name, &options),
                         &self->mesh, err);
}

static mw_status spawn(void *state, mw_message *message, mw_error *err) {
    MW_TRY(spawn_from(state, mw_message_get_argument(message), err));
    return mw_message_reply(message, err, "M", ((courier *)state)->mesh);
}

static mw_status introduce(void *state, mw_message *message, mw_error *err) {
    const courier *self = state;
    return mw_message_reply(message, err, "{mesh: M, self: M, host: M, pid: i, tenant: s}",
                            mw_actor_get_mesh(self->actor), mw_actor_get_self(self->actor),
                            mw_actor_get_host(self->actor), (int)getpid(),
                            mw_client_get_tenant(self->client));
}

/* Keeps the caller, and casts it a note. */
static mw_status enrol(void *state, mw_message *message, mw_error *err) {
    MW_TRY(meet(state, mw_message_get_argument(message), err));
    return mw_cast(((courier *)state)->mesh, "note", err, "");
}

static mw_status add_up_tensors(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    mw_engines *engines;
    double sum;
    MW_TRY(meet(self, mw_message_get_argument(message), err));
    MW_TRY(mw_engines_create(self->mesh, &engines, err));
    mw_scope *scope = mw_scope_create(engines);
    mw_status status = mw_tensor_item(
        mw_all_reduce(scope, mw_full(scope, MW_FLOAT32, 1.5, 1), MW_SUM, NULL), NULL, &sum, err);
    mw_scope_destroy(scope);
    mw_engines_destroy(engines);
    MW_TRY(status);
    return mw_message_reply(message, err, "f", sum);
}

/* Sends {number, padding} to a port, and keeps the handle if it is told to. */
static mw_status pour(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const mw_value *reference;
    int count, size = 0;
    bool keep = false;
    double patience = 60;
    mw_port *port;
    MW_TRY(mw_message_read(message, err, "{port: P, count: i, size?: i, keep?: t, patience?: f}",
                           &reference, &count, &size, &keep, &patience));
    mw_client_set_patience(self->client, 60);
    MW_TRY(mw_port_open(self->client, reference, &port, err));
    mw_client_set_patience(self->client, patience);
    mw_status status = MW_OK;
    for (int number = 0; status == MW_OK && number < count; number++)
        status = mw_port_send(port, err, "{number: i, padding: b}", number, zeros,
                              (size_t)(number % 5 ? size % 1000 : size));
    if (keep)
        self->ports[self->port_count++] = port;
    else
        mw_port_destroy(port);
    return status;
}

static mw_status open_channel(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    mw_port *port;
    mw_receiver_destroy(self->receiver);
    MW_TRY(mw_channel_create(self->client, MW_MANY_SHOT, &port, &self->receiver, err));
    mw_status status = mw_message_reply(message, err, "P", port);
    mw_port_destroy(port);
    return status;
}

/* Takes so many values, and replies with the sums of their numbers and of their senders' ranks. */
static mw_status drain(void *state, mw_message *message, mw_error *err) {
    int count;
    int64_t numbers = 0, ranks = 0;
    MW_TRY(mw_message_read(message, err, "i", &count));
    while (count-- > 0) {
        mw_value *value;
        uint32_t rank;
        int number = 0;
        MW_TRY(mw_receiver_take(((courier *)state)->receiver, 60, &value, &rank, err));
        mw_status status = mw_value_read(value, err, "{number: i}", &number);
        mw_value_destroy(value);
        MW_TRY(status);
        numbers += number;
        ranks += rank == MW_NO_RANK ? -1 : (int64_t)rank;
    }
    return mw_message_reply(message, err, "[I, I]", numbers, ranks);
}

/* Keeps the call's reply port, or with an argument the one in that. */
static mw_status keep_port(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const mw_value *given = mw_message_get_argument(message);
    mw_port **port = &self->ports[self->port_count++];
    return mw_value_kind(given) == MW_PORT ? mw_port_open(self->client, given, port, err)
                                           : mw_message_take_port(message, port, err);
}

typedef struct errand {
    mw_port *port;
    size_t size;
} errand;

static void *send_zeros(void *argument) {
    const errand *task = argument;
    return mw_port_send(task->port, NULL, "b", zeros, task->size) == MW_OK ? NULL : argument;
}

/* Gives up the ports that it has kept: with an error of that text, with so many bytes from a thread
 * for each, or with nothing. */
static mw_status settle(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const char *text;
    int size;
    errand errands[4];
    pthread_t threads[4];
    mw_status status = MW_OK;
    bool bytes = mw_message_read(message, NULL, "i", &size) == MW_OK;
    for (size_t i = 0; bytes && i < self->port_count; i++) {
        errands[i] = (errand){self->ports[i], (size_t)size};
        pthread_create(&threads[i], NULL, send_zeros, &errands[i]);
    }
    for (size_t i = 0; i < self->port_count; i++) {
        void *failed = NULL;
        if (bytes && pthread_join(threads[i], &failed) == 0 && failed)
            status = MW_FAIL(err, MW_HANDLER_ERROR, "a port refused its answer");
        if (mw_message_read(message, NULL, "s", &text) == MW_OK) {
            mw_error_set(err, MW_HANDLER_ERROR, "%s", text);
            status = mw_port_fail(self->ports[i], err, err);
        }
        mw_port_destroy(self->ports[i]);
    }
    self->port_count = 0;
    return status;
}

/* Casts its reply port to an endpoint of the mesh. */
static mw_status delegate(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const mw_value *to;
    const char *endpoint;
    mw_port *port;
    MW_TRY(mw_message_read(message, err, "[M, s]", &to, &endpoint));
    MW_TRY(meet(self, to, err));
    MW_TRY(mw_message_take_port(message, &port, err));
    mw_status status = mw_cast(self->mesh, endpoint, err, "P", port);
    mw_port_destroy(port);
    return status;
}

/* The same with 60,000 bytes beside the port, and little patience. */
static mw_status delegate_padded(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    mw_port *port;
    MW_TRY(meet(self, mw_message_get_argument(message), err));
    MW_TRY(mw_message_take_port(message, &port, err));
    mw_client_set_patience(self->client, 1);
    mw_status status =
        mw_cast(self->mesh, "answer_padded", err, "[P, b]", port, zeros, (size_t)60000);
    mw_port_destroy(port);
    return status;
}

/* Passes a port that it has not opened on to the mesh that it has met. */
static mw_status pass_on(void *state, mw_message *message, mw_error *err) {
    return mw_cast(((courier *)state)->mesh, "answer", err, "v", mw_message_get_argument(message));
}

static mw_status answer_at(const courier *self, const mw_value *reference, mw_error *err) {
    mw_port *port;
    MW_TRY(mw_port_open(self->client, reference, &port, err));
    mw_status status = mw_port_send(port, err, "i", 100 + (int)mw_actor_rank(self->actor));
    mw_port_destroy(port);
    return status;
}

static mw_status answer(void *state, mw_message *message, mw_error *err) {
    return answer_at(state, mw_message_get_argument(message), err);
}

static mw_status answer_padded(void *state, mw_message *message, mw_error *err) {
    return answer_at(state, mw_value_get_item(mw_message_get_argument(message), 0), err);
}

static mw_status return_own_port(void *state, mw_message *message, mw_error *err) {
    (void)state;
    mw_port *port;
    MW_TRY(mw_message_take_port(message, &port, err));
    mw_status status = mw_message_reply(message, err, "[P]", port);
    mw_port_destroy(port);
    return status;
}

static mw_status crash(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)message;
    (void)err;
    _exit(3);
}

/* Its argument may have a spawn to make; or a courier to enrol with, and then a port to answer
 * at and a named pipe to wait at. */
static mw_status init(void *state, mw_message *message, mw_error *err) {
    courier *self = state;
    const mw_value *order = NULL, *registry = NULL, *port = NULL;
    const char *gate = NULL;
    self->actor = mw_message_get_actor(message);
    self->client = mw_actor_get_client(self->actor);
    if (mw_value_kind(mw_message_get_argument(message)) != MW_NULL)
        MW_TRY(mw_message_read(message, err, "{spawn?: v, registry?: M, port?: P, gate?: s}",
                               &order, &registry, &port, &gate));
    if (order)
        return spawn_from(self, order, err);
    MW_TRY(meet(self, registry, err));
    if (registry)
        MW_TRY(mw_await(mw_call(self->mesh, "enrol", "M", mw_actor_get_self(self->actor)), err));
    if (port)
        MW_TRY(answer_at(self, port, err));
    return gate ? wait_at(gate) : MW_OK;
}

static void cleanup(void *state) {
    courier *self = state;
    mw_error err;
    if (cast_steps(self, self->farewells, 100000, &err) != MW_OK)
        fprintf(stderr, "a farewell failed: %s\n", err.message);
    while (self->port_count)
        mw_port_destroy(self->ports[--self->port_count]);
    mw_receiver_destroy(self->receiver);
    mw_mesh_destroy(self->mesh);
}

#define ANY(function) MW_ENDPOINT(function, "", "")
static const mw_endpoint endpoints[] = {
    ANY(relay),
    ANY(burst),
    ANY(count_on_cue),
    ANY(pester_on_cue),
    ANY(hold),
    ANY(flood),
    ANY(fetch_result),
    ANY(follow_logs),
    ANY(say),
    ANY(note),
    ANY(wait_for_self),
    ANY(spawn),
    ANY(introduce),
    MW_ENDPOINT(enrol, "M", ""),
    ANY(add_up_tensors),
    ANY(pour),
    ANY(open_channel),
    ANY(drain),
    ANY(keep_port),
    ANY(settle),
    ANY(delegate),
    ANY(delegate_padded),
    ANY(answer_padded),
    ANY(pass_on),
    MW_ENDPOINT(answer, "P", ""),
    ANY(return_own_port),
    ANY(crash),
    {0},
};

static const mw_class courier_class = {"courier", sizeof(courier), init, cleanup,
                                       .endpoints = endpoints};

MW_MODULE(&courier_class);
