#include "api/clock.h"
#include "server/service/state.h"

#include <sys/param.h>

#define MS (MW_SECOND / 1000)
#define RATE_BURST MW_SECOND
#define WORK_BURST (8 * MS)
#define WORK_DEBT_MAX (100 * MS)
#define COMPANY (100 * MS) /* how long a request shows that its tenant is about */

/* In company, a tenant's requests get one part in so many of the time. gRPC takes as much again. */
#define WORK_PARTS 8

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

void mw_throttle_charge(mw_service *service, mw_tenant *tenant, uint64_t requests, int64_t began) {
    mw_throttle *self = &tenant->throttle;
    uint64_t rate = mw_quota_get(tenant, MW_QUOTA_RATE);
    int64_t now = mw_now();
    self->rate_due =
        rate == MW_NO_LIMIT ? 0 : MAX(self->rate_due, now) + (int64_t)(requests * MW_SECOND / rate);
    self->work_due =
        MIN(MAX(self->work_due, began) + WORK_PARTS * (now - began), now + WORK_DEBT_MAX);
    int64_t until = self->rate_due - RATE_BURST;
    if (self->work_due - now < WORK_BURST / 2)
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

bool mw_throttle_holds(mw_tenant *tenant, mw_task *resume) {
    if (tenant->throttle.held_until)
        mw_task_park(&tenant->throttle.held, resume);
    return tenant->throttle.held_until != 0;
}

bool mw_throttle_is_far_over_rate(const mw_tenant *tenant) {
    return tenant->throttle.rate_due - mw_now() > 3 * RATE_BURST;
}
