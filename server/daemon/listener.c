#include "server/daemon/listener.h"

#include "api/status.h"
#include "auth/permission.h"
#include "server/daemon/log.h"
#include "server/daemon/port.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct mw_listener {
    mw_loop *loop;
    grpc_server *server;
    mw_acceptor *acceptor; /* NULL once closed */
    void *context;
    mw_operation accepted, shut_down;
    int in_flight;
    grpc_call *call;
    grpc_call_details details;
    grpc_metadata_array headers;
};

static mw_status identify(grpc_call *call, mw_identity *identity, mw_error *err) {
    grpc_auth_context *context = grpc_call_auth_context(call);
    grpc_auth_property_iterator uris =
        grpc_auth_context_find_properties_by_name(context, GRPC_PEER_URI_PROPERTY_NAME);
    size_t prefix = strlen(MW_IDENTITY_SCHEME);
    int found = 0;
    mw_status status = MW_OK;
    for (const grpc_auth_property *uri; (uri = grpc_auth_property_iterator_next(&uris));) {
        if (uri->value_length < prefix || memcmp(uri->value, MW_IDENTITY_SCHEME, prefix) != 0)
            continue;
        found++;
        status = mw_identity_parse(uri->value, uri->value_length, identity, err);
    }
    grpc_auth_context_release(context);
    if (found != 1)
        return MW_FAIL(err, MW_UNAUTHENTICATED,
                       "the certificate must name one tenant and role, in a URI " MW_IDENTITY_SCHEME
                       "TENANT/ROLE/NAME, and it has %d: make one with `milkweed cert`",
                       found);
    return status;
}

static mw_status admit(mw_listener *listener, mw_stream *stream, mw_error *err) {
    char method[128];
    mw_identity identity;
    snprintf(method, sizeof method, "%.*s", (int)GRPC_SLICE_LENGTH(listener->details.method),
             (const char *)GRPC_SLICE_START_PTR(listener->details.method));
    MW_TRY(identify(listener->call, &identity, err));
    const mw_permission *permission = mw_permission_find(method);
    if (permission && mw_permission_check(permission, &identity, err) != MW_OK) {
        mw_log(MW_LOG_INFO, "refused %s of %s: %s", identity.name, identity.tenant, err->message);
        return err->code;
    }
    mw_error_set(err, MW_UNSUPPORTED, "this port has no method %s", method);
    return permission ? listener->acceptor(listener->context, stream, method, &identity, err)
                      : MW_UNSUPPORTED;
}

static void await_call(mw_listener *listener) {
    grpc_completion_queue *queue = mw_loop_get_queue(listener->loop);
    grpc_call_details_init(&listener->details);
    grpc_metadata_array_init(&listener->headers);
    listener->in_flight++;
    mw_loop_expect(listener->loop);
    if (grpc_server_request_call(listener->server, &listener->call, &listener->details,
                                 &listener->headers, queue, queue,
                                 &listener->accepted) != GRPC_CALL_OK)
        abort(); /* only a queue that was not registered can cause it */
}

static void on_operation_done(void *context, bool ok) {
    (void)ok;
    mw_listener *listener = context;
    if (--listener->in_flight > 0)
        return;
    grpc_server_destroy(listener->server);
    free(listener);
}

static void on_accepted(void *context, bool ok) {
    mw_listener *listener = context;
    mw_stream *stream = ok ? mw_stream_accept(listener->loop, listener->call) : NULL;
    mw_error err;
    if (stream && !listener->acceptor)
        mw_error_set(&err, MW_UNAVAILABLE, "the daemon is shutting down");
    if (stream && (!listener->acceptor || admit(listener, stream, &err) != MW_OK))
        mw_stream_finish(stream, &err);
    grpc_call_details_destroy(&listener->details);
    grpc_metadata_array_destroy(&listener->headers);
    if (listener->acceptor)
        await_call(listener);
    on_operation_done(listener, ok);
}

static grpc_server *create_server(void) {
    grpc_arg settings[MW_GRPC_SETTINGS_MAX];
    size_t count = mw_grpc_settings(settings);
    /* By default a second daemon would silently share the port. */
    settings[count++] = mw_grpc_setting(GRPC_ARG_ALLOW_REUSEPORT, 0);
    settings[count++] = mw_grpc_setting(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10000);
    /* Clients may ping as often as they like, since a call can be silent for hours. */
    settings[count++] = mw_grpc_setting(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    return grpc_server_create(&(grpc_channel_args){count, settings}, NULL);
}

static uint16_t add_port(grpc_server *server, const char *address, const mw_credentials *own) {
    grpc_ssl_pem_key_cert_pair pair = {own->key, own->certificate};
    grpc_server_credentials *credentials = grpc_ssl_server_credentials_create_ex(
        own->ca, &pair, 1, GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY, NULL);
    int port = grpc_server_add_http2_port(server, address, credentials);
    grpc_server_credentials_release(credentials);
    return (uint16_t)port;
}

mw_status mw_listener_create(mw_listener **out, mw_loop *loop, mw_address *address,
                             const mw_credentials *credentials, mw_acceptor *acceptor,
                             void *context, mw_error *err) {
    char text[MW_ADDRESS_MAX];
    MW_TRY(mw_port_check_free(address, err));
    mw_listener *listener = calloc(1, sizeof *listener);
    if (!listener)
        return MW_FAIL_MEMORY(err);
    *listener = (mw_listener){.loop = loop,
                              .server = create_server(),
                              .acceptor = acceptor,
                              .context = context,
                              .accepted = {on_accepted, listener},
                              .shut_down = {on_operation_done, listener}};
    grpc_server_register_completion_queue(listener->server, mw_loop_get_queue(loop), NULL);
    address->port = add_port(listener->server, mw_address_format(address, text), credentials);
    if (!address->port) {
        grpc_server_destroy(listener->server);
        free(listener);
        return MW_FAIL(err, MW_IO_ERROR, "gRPC cannot listen on %s", text);
    }
    grpc_server_start(listener->server);
    await_call(listener);
    *out = listener;
    return MW_OK;
}

void mw_listener_close(mw_listener *listener) {
    if (!listener)
        return;
    listener->acceptor = NULL;
    listener->in_flight++;
    mw_loop_expect(listener->loop);
    grpc_server_shutdown_and_notify(listener->server, mw_loop_get_queue(listener->loop),
                                    &listener->shut_down);
    grpc_server_cancel_all_calls(listener->server);
}
