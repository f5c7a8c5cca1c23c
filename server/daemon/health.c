/* A service that answers is serving, so a watch hears one status until the daemon ends it. */
#include "server/daemon/standard.h"

#include <grpc/health/v1/health.pb-c.h>
#include <string.h>

static mw_status answer(mw_stream *stream, mw_bytes message, bool watch, mw_error *err) {
    Grpc__Health__V1__HealthCheckRequest *request;
    Grpc__Health__V1__HealthCheckResponse response = GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__INIT;
    mw_arena arena;
    mw_status status = mw_decode(&grpc__health__v1__health_check_request__descriptor, message,
                                 &arena, &request, err);
    bool known = status == MW_OK &&
                 (!*request->service || strcmp(request->service, "milkweed.v1.Mesh") == 0);
    if (status == MW_OK && !known && !watch)
        status = MW_FAIL(err, MW_NOT_FOUND, "unknown service \"%.80s\"", request->service);
    response.status =
        known ? GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVING
              : GRPC__HEALTH__V1__HEALTH_CHECK_RESPONSE__SERVING_STATUS__SERVICE_UNKNOWN;
    if (status == MW_OK)
        mw_stream_send_message(stream, &response.base);
    mw_arena_clear(&arena);
    return status;
}

static void on_check(void *stream, mw_bytes message) {
    mw_error err;
    mw_stream_finish(stream, answer(stream, message, false, &err) == MW_OK ? NULL : &err);
}

static void on_watch(void *stream, mw_bytes message) {
    mw_error err;
    if (answer(stream, message, true, &err) != MW_OK)
        mw_stream_finish(stream, &err);
}

static void stay_open(void *stream) {
    (void)stream;
}

bool mw_health_accept(mw_stream *stream, const char *method) {
    static const mw_stream_handler check = {.message = on_check};
    static const mw_stream_handler watch = {
        .message = on_watch, .end_of_input = stay_open, .throttled = true};
    bool checks = strcmp(method, "/grpc.health.v1.Health/Check") == 0;
    if (!checks && strcmp(method, "/grpc.health.v1.Health/Watch") != 0)
        return false;
    mw_stream_start(stream, checks ? &check : &watch, stream);
    return true;
}
