#include "api/clock.h"
#include "server/service/state.h"

#include <sys/param.h>

#define MS (MW_SECOND / 1000)
#define RATE_BURST MW_SECOND
#define RATE_DEBT_MAX (60 * MW_SECOND) /* so that one large batch cannot shut a tenant out */
#define WORK_BURST (8 * MS)
#define WORK_DEBT_MAX (100 * MS)

/* How long a request shows that its tenant is about. It is far longer than the hosts need for what
 * a flood may have piled up for them meanwhile. */
#define COMPANY (10 * MW_SECOND)

/* What work costs a tenant, in nanoseconds for which it may do no more. Each is a few times what
 * the work takes, with gRPC's part and TLS, so that in company it has about a quarter of the time.
 */
#define TIME_COST 8
#define BYTE_COST 8
#define REQUEST_COST 8000
#define HANDSHAKE_COST (12 * MS)

static void release(void *context) {
    mw_tenant *tenant = context;
    tenant->throttle.held_until = 0;
    while (tenant->throttle.held)
        mw_loop_defer(tenant->service->router.loop, tenant->throttle.held);
}

static bool has_company(const mw_service *service, const mw_tenant *tenant, int64_t now) {
    const mw_light_user *other = &service->light_users[service->light_users[0].tenant == tenant];
    return other->tenant && other->tenant != tenant && now - other->seen < COMPANY;
}

static void note_light_user(mw_service *service, const mw_tenant *tenant, int64_t now) {
    if (service->light_users[0].tenant != tenant)
        service->light_users[1] = service->light_users[0];
    service->light_users[0] = (mw_light_user){tenant, now};
}

static void charge(mw_tenant *tenant, uint64_t requests, int64_t cost) {
    mw_service *service = tenant->service;
    mw_throttle *self = &tenant->throttle;
    uint64_t rate = mw_quota_get(tenant, MW_QUOTA_RATE);
    int64_t now = mw_now();
    self->rate_due =
        rate == MW_NO_LIMIT ? 0 : MAX(self->rate_due, now) + (int64_t)(requests * MW_SECOND / rate);
    self->rate_due = MIN(self->rate_due, now + RATE_DEBT_MAX);
    self->work_due = MIN(MAX(self->work_due, now) + cost, now + WORK_DEBT_MAX);
    int64_t until = self->rate_due - RATE_BURST;
    /* An operator's monitoring is no reason to hold tenants back. */
    if (self->work_due - now < WORK_BURST / 2 && strcmp(tenant->name, MW_ADMIN_TENANT) != 0)
        note_light_user(service, tenant, now);
    else if (has_company(service, tenant, now))
        until = MAX(until, self->work_due - WORK_BURST);
    if (until <= MAX(now, self->held_until))
        return;
    self->held_until = until;
    mw_task_cancel(&self->release);
    self->release = (mw_task){.run = release, .context = tenant};
    mw_loop_schedule(service->router.loop, &self->release,
                     (uint32_t)MIN((until - now) / MS + 1, UINT32_MAX));
}

void mw_throttle_charge(mw_tenant *tenant, uint64_t requests, int64_t time, size_t bytes) {
    int64_t passed_on = BYTE_COST * (int64_t)bytes + REQUEST_COST * (int64_t)requests;
    charge(tenant, requests, MAX(TIME_COST * time, passed_on));
}

void mw_throttle_charge_stream(mw_tenant *tenant, const mw_stream *stream) {
    uint64_t connection = mw_stream_hash_connection(stream);
    uint64_t *known = &tenant->throttle.connections[connection % MW_CONNECTIONS_KNOWN];
    if (*known != connection)
        charge(tenant, 0, HANDSHAKE_COST);
    *known = connection;
}

bool mw_throttle_holds(mw_tenant *tenant, mw_task *resume) {
    if (tenant->throttle.held_until)
        mw_task_park(&tenant->throttle.held, resume);
    return tenant->throttle.held_until != 0;
}

bool mw_throttle_is_far_over_rate(const mw_tenant *tenant) {
    return tenant->throttle.rate_due - mw_now() > 3 * RATE_BURST;
}
