#include "tests/e2e/subject.h"

#include "api/limits.h"
#include "api/value_codec.h"

static mw_mesh *subject;
mw_mesh *second;

int spawn_subject(void **state) {
    mw_spawn_options options = {
        .size = sizeof options, .name = "subject", .detached = true, .module = MW_TEST_ACTORS};
    SUCCEEDS(mw_await_mesh(mw_spawn(((cluster *)*state)->client, "host=2", "tester", &options),
                           &subject, &err));
    second = slice_of(subject, "host=1");
    return 0;
}

int stop_subject(void **state) {
    (void)state;
    SUCCEEDS(mw_await(mw_call(subject, "count", ""), &err));
    mw_mesh_destroy(second);
    dismiss(subject);
    return 0;
}

void address(letter *out, const char *on, const char *endpoint) {
    *out = (letter){
        PB__TARGET__INIT, PB__CALL_REQUEST__INIT, PB__CAST_REQUEST__INIT, PB__CHUNK__INIT, {0}};
    out->target.mesh_case = PB__TARGET__MESH_NAME;
    out->target.name = "subject";
    out->target.members_case = PB__TARGET__MEMBERS_ON;
    out->target.on = (char *)on;
    out->call.target = out->cast.target = out->chunk.target = &out->target;
    out->call.endpoint = out->cast.endpoint = (char *)endpoint;
}

void enclose(letter *out, const char *format, ...) {
    mw_value *value;
    va_list arguments;
    va_start(arguments, format);
    SUCCEEDS(mw_value_vcreate(&value, (mw_backing){0}, &err, format, arguments));
    va_end(arguments);
    out->argument.size = 0;
    mw_value_encode(value, mw_vector_extend(&out->argument, value->encoded_size));
    out->call.argument = out->cast.argument =
        mw_binary((mw_bytes){out->argument.data, out->argument.size});
    mw_value_destroy(value);
}

void enclose_step(letter *out, int number, size_t size) {
    static const char padding[MW_WHOLE_MAX + 1];
    enclose(out, "{lane: i, number: i, padding: b}", 0, number, padding, size);
}

void send_on_link(rpc *link, uint64_t sequence, Pb__Request__KindCase kind, void *message,
                  uint64_t argument_size) {
    Pb__Request request = PB__REQUEST__INIT;
    request.sequence = sequence;
    request.kind_case = kind;
    request.call = message;
    request.argument_size = argument_size;
    mw_vector batch = {0};
    mw_batch_append(&batch, &request.base, (mw_bytes){0});
    rpc_send_bytes(link, &batch);
}
