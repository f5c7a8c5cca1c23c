#include "server/local.h"

#include "api/status.h"
#include "server/daemon/log.h"
#include "server/routing/loopback.h"

#include <stdlib.h>

struct mw_local {
    mw_loop *loop;
    mw_agent *agent;
    mw_host *host;
    mw_loopback reports;
};

static void send_order(void *context, const ProtobufCMessage *frame, mw_bytes data) {
    const mw_local *local = context;
    mw_error err;
    if (mw_agent_obey(local->agent, (void *)frame, data, &err) == MW_OK)
        return;
    mw_log(MW_LOG_WARNING, "shutting down, as the service and its agent lost touch: %s",
           err.message);
    mw_loop_stop(local->loop);
}

static mw_status read_reports(void *local, mw_bytes batch, mw_error *err) {
    return mw_host_read(((mw_local *)local)->host, batch, err);
}

mw_status mw_local_create(mw_local **out, mw_loop *loop, mw_service *service, mw_agent *agent,
                          const char *name, mw_error *err) {
    mw_local *local = malloc(sizeof *local);
    if (!local)
        return MW_FAIL_MEMORY(err);
    *local = (mw_local){.loop = loop, .agent = agent};
    mw_status status = mw_host_create(
        service, name, (mw_outlet){.send = send_order, .context = local}, &local->host, err);
    if (status != MW_OK) {
        free(local);
        return status;
    }
    *out = local;
    return mw_agent_attach(agent, mw_loopback_open(&local->reports, loop, read_reports, local),
                           err);
}

void mw_local_destroy(mw_local *local) {
    if (!local)
        return;
    mw_host_destroy(local->host, "the service is shutting down");
    mw_loopback_clear(&local->reports);
    free(local);
}
