#include "server/local.h"

#include "api/status.h"
#include "server/daemon/log.h"

#include <stdlib.h>

struct mw_local {
    mw_loop *loop;
    mw_agent *agent;
    mw_host *host;
    mw_outbox reports;
    mw_task read;
};

/* Nothing but a lack of memory can break this join, and the two sides would then disagree. */
static void give_up(const mw_local *local, const char *cause) {
    mw_log(MW_LOG_WARNING, "shutting down, as the service and its agent lost touch: %s", cause);
    mw_loop_stop(local->loop);
}

static void send_order(void *context, const ProtobufCMessage *frame, mw_bytes data) {
    const mw_local *local = context;
    mw_error err;
    if (mw_agent_obey(local->agent, (void *)frame, data, &err) != MW_OK)
        give_up(local, err.message);
}

static void send_report(void *context, const ProtobufCMessage *frame, mw_bytes data) {
    mw_local *local = context;
    mw_outbox_add_frame(&local->reports, frame, data);
    mw_loop_defer(local->loop, &local->read);
}

static void read_reports(void *context) {
    mw_local *local = context;
    mw_error err;
    mw_status status = local->reports.failed ? MW_FAIL_MEMORY(&err) : MW_OK;
    for (mw_parcel *batch; status == MW_OK && (batch = mw_outbox_take(&local->reports));) {
        status =
            mw_host_read(local->host, (mw_bytes){batch->buffer.data, batch->buffer.size}, &err);
        mw_parcel_destroy(batch);
    }
    if (status != MW_OK)
        give_up(local, err.message);
}

mw_status mw_local_create(mw_local **out, mw_loop *loop, mw_service *service, mw_agent *agent,
                          const char *name, mw_error *err) {
    mw_local *local = malloc(sizeof *local);
    if (!local)
        return MW_FAIL_MEMORY(err);
    *local =
        (mw_local){.loop = loop, .agent = agent, .read = {.run = read_reports, .context = local}};
    mw_status status =
        mw_host_create(service, name, (mw_outlet){send_order, local}, &local->host, err);
    if (status != MW_OK) {
        free(local);
        return status;
    }
    mw_agent_attach(agent, (mw_outlet){send_report, local});
    *out = local;
    return MW_OK;
}

void mw_local_destroy(mw_local *local) {
    if (!local)
        return;
    mw_host_destroy(local->host, "the service is shutting down");
    mw_task_cancel(&local->read);
    mw_outbox_clear(&local->reports);
    free(local);
}
