/* A silent call from a bare gRPC client that pings all the while. $MW_SILENT_SECONDS is how long
 * the call lasts. */
#include "auth/client_config.h"
#include "tests/e2e/subject.h"

#include <stdio.h>

enum {
    PING_MS = 1000, /* gRPC 1.51 pings no more often, whatever it is told */
    PATIENCE_SECONDS = 120
};

/* By default a server hangs up at about the fourth ping. */
static int seconds = 8;
static mw_client_config config;
static grpc_completion_queue *queue;

static int set_up(void **state) {
    *state = cluster_start(1, true);
    SUCCEEDS(mw_client_config_load(&config, NULL, NULL, &err));
    grpc_init();
    queue = grpc_completion_queue_create_for_next(NULL);
    return 0;
}

static int tear_down(void **state) {
    grpc_completion_queue_shutdown(queue);
    grpc_completion_queue_destroy(queue);
    grpc_shutdown();
    mw_client_config_clear(&config);
    return cluster_tear_down(state);
}

static void await_tag(void *tag) {
    gpr_timespec wait = gpr_time_from_seconds(seconds + PATIENCE_SECONDS, GPR_TIMESPAN);
    grpc_event event = grpc_completion_queue_next(queue, wait, NULL);
    REQUIRE(event.type == GRPC_OP_COMPLETE && event.tag == tag);
}

/* It has gRPC's defaults but for the pings, and none of the SDK's settings. */
static grpc_channel *dial(const char *address) {
    grpc_arg settings[] = {mw_grpc_setting(GRPC_ARG_KEEPALIVE_TIME_MS, PING_MS),
                           mw_grpc_setting(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
                           mw_grpc_setting(GRPC_ARG_ENABLE_HTTP_PROXY, 0)};
    grpc_ssl_pem_key_cert_pair pair = {config.credentials.key, config.credentials.certificate};
    grpc_channel_credentials *credentials =
        grpc_ssl_credentials_create(config.credentials.ca, &pair, NULL, NULL);
    grpc_channel *channel =
        grpc_channel_create(address, credentials, &(grpc_channel_args){3, settings});
    grpc_channel_credentials_release(credentials);
    return channel;
}

static grpc_byte_buffer *write_request(void) {
    letter out;
    mw_parcel *parcel = calloc(1, sizeof *parcel);
    REQUIRE(parcel);
    address(&out, "", "sleep");
    enclose(&out, "i", seconds);
    mw_encode(&parcel->buffer, &out.call.base);
    mw_vector_clear(&out.argument);
    return mw_grpc_wrap(parcel);
}

static void check_response(grpc_byte_buffer *message) {
    mw_vector scratch = {0};
    mw_arena arena;
    mw_bytes bytes;
    Pb__CallResponse *response;
    REQUIRE(message && mw_grpc_flatten(message, &scratch, &bytes));
    SUCCEEDS(mw_decode(&pb__call_response__descriptor, bytes, &arena, &response, &err));
    REQUIRE(response->n_replies == 1 && !response->replies[0]->error);
    mw_arena_clear(&arena);
    mw_vector_clear(&scratch);
}

static mw_status call_sleep(const char *address, mw_error *err) {
    grpc_channel *channel = dial(address);
    grpc_call *call = mw_grpc_call_create(channel, queue, MESH("Call"));
    grpc_byte_buffer *request = write_request();
    grpc_byte_buffer *response = NULL;
    grpc_metadata_array headers = {0};
    grpc_metadata_array trailers = {0};
    grpc_status_code code = GRPC_STATUS_UNKNOWN;
    grpc_slice text = grpc_empty_slice();
    grpc_op ops[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = request},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&headers}},
        {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&response}},
        {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&trailers, &code, &text, NULL}}};
    assert_int_equal(grpc_call_start_batch(call, ops, 6, call, NULL), GRPC_CALL_OK);
    await_tag(call);
    mw_status status = mw_grpc_read_status(code, text, &trailers, err);
    if (status == MW_OK)
        check_response(response);
    grpc_byte_buffer_destroy(request);
    grpc_byte_buffer_destroy(response);
    grpc_slice_unref(text);
    grpc_metadata_array_destroy(&headers);
    grpc_metadata_array_destroy(&trailers);
    grpc_call_unref(call);
    grpc_channel_destroy(channel);
    return status;
}

static void a_silent_call_survives_the_pings(void **state) {
    cluster *self = *state;
    mw_spawn_options options = {.size = sizeof options, .name = "subject", .detached = true};
    mw_mesh *probe;
    SUCCEEDS(mw_await_mesh(mw_spawn(self->client, "", "probe", &options), &probe, &err));
    gpr_timespec start = gpr_now(GPR_CLOCK_MONOTONIC);
    SUCCEEDS(call_sleep(self->address, &err));
    int64_t lasted = gpr_time_sub(gpr_now(GPR_CLOCK_MONOTONIC), start).tv_sec;
    print_message("the call lasted %d s\n", (int)lasted);
    assert_true(lasted >= seconds);
    dismiss(probe);
}

static char *read_text(const cluster *self, const char *name) {
    char path[PATH_MAX];
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(cluster_path(self, name, path), "re");
    REQUIRE(file && getdelim(&text, &capacity, '\0', file) > 0);
    fclose(file);
    return text;
}

/* This shows that the client does ping, and often enough to matter. The server never answers. */
static void a_server_with_grpcs_own_policy_hangs_up_on_that_client(void **state) {
    char address[32];
    char *key = read_text(*state, "service.key");
    char *certificate = read_text(*state, "service.pem");
    grpc_server_credentials *credentials = grpc_ssl_server_credentials_create(
        NULL, &(grpc_ssl_pem_key_cert_pair){key, certificate}, 1, 0, NULL);
    grpc_server *server = grpc_server_create(NULL, NULL);
    grpc_server_register_completion_queue(server, queue, NULL);
    snprintf(address, sizeof address, "127.0.0.1:%d",
             grpc_server_add_http2_port(server, "127.0.0.1:0", credentials));
    grpc_server_start(server);
    FAILS(MW_UNAVAILABLE, "", call_sleep(address, &err));
    grpc_server_shutdown_and_notify(server, queue, server);
    grpc_server_cancel_all_calls(server);
    await_tag(server);
    grpc_server_destroy(server);
    grpc_server_credentials_release(credentials);
    free(key);
    free(certificate);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_server_with_grpcs_own_policy_hangs_up_on_that_client),
        cmocka_unit_test(a_silent_call_survives_the_pings),
    };
    const char *given = getenv("MW_SILENT_SECONDS");
    if (given)
        seconds = (int)strtol(given, NULL, 10);
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
