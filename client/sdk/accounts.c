/* What the link owes the actors of each mesh. An account outlives the mesh's handles, since the
 * debt does, and goes when the service says that the mesh has. */
#include "api/clock.h"
#include "api/convert.h"
#include "api/status.h"
#include "api/window.h"
#include "client/sdk/call.h"
#include "client/sdk/session.h"

#include <stdlib.h>

typedef struct mw_account {
    uint64_t mesh;
    UT_hash_handle hh;
    mw_window window;
    uint32_t *loads; /* unanswered calls of mw_choose, by rank; made on first use */
} mw_account;

typedef struct destination {
    uint64_t mesh;
    const mw_region *region;
    const mw_future *future;
} destination;

static mw_account *find(const mw_client *client, uint64_t mesh) {
    mw_account *account;
    MW_TABLE_FIND(client->accounts, mesh, account);
    return account;
}

static void destroy(mw_account *account) {
    mw_window_clear(&account->window);
    free(account->loads);
    free(account);
}

static mw_account *open_account(mw_client *client, uint64_t mesh, uint32_t ranks) {
    mw_account *account = find(client, mesh);
    if (account || !(account = calloc(1, sizeof *account)))
        return account;
    account->mesh = mesh;
    if (mw_window_init(&account->window, ranks, client->window, NULL) == MW_OK)
        MW_TABLE_ADD(client->accounts, mesh, account);
    if (MW_TABLE_ADDED(account))
        return account;
    destroy(account);
    return NULL;
}

static bool has_credit(const mw_client *client, const void *context) {
    const destination *to = context;
    const mw_account *account = find(client, to->mesh);
    uint32_t full;
    return !account || mw_window_open(&account->window, to->region, &full) ||
           (to->future && atomic_load(&to->future->done));
}

mw_status mw_accounts_charge(mw_client *client, uint64_t mesh, uint32_t ranks,
                             const mw_region *region, uint64_t cost, const mw_future *future,
                             mw_error *err) {
    destination to = {mesh, region, future};
    if (!has_credit(client, &to)) {
        int64_t limit = mw_deadline(client->patience);
        bool timed = future && future->deadline < limit;
        if (!mw_session_wait(client, has_credit, &to, timed ? future->deadline : limit))
            return timed ? mw_call_time_out(future, err)
                         : MW_FAIL(err, MW_MAILBOX_FULL,
                                   "the message was not sent: an actor has had 8 MiB of this "
                                   "sender's messages waiting for %g seconds",
                                   client->patience);
    }
    if (client->closed.code)
        return MW_FAIL(err, client->closed.code, "%s", client->closed.message);
    if (future && atomic_load(&future->done))
        return MW_FAIL(err, MW_CANCELLED, "the call has ended");
    mw_account *account = open_account(client, mesh, ranks);
    if (!account)
        return MW_FAIL_MEMORY(err);
    mw_window_charge(&account->window, region, cost);
    return MW_OK;
}

void mw_accounts_credit(mw_client *client, const Pb__Credit *credit) {
    mw_account *account = find(client, credit->mesh);
    mw_region region;
    if (account && !credit->region) {
        HASH_DEL(client->accounts, account);
        destroy(account);
    } else if (account &&
               mw_region_from_pb(credit->region, account->window.ranks, &region, NULL) == MW_OK) {
        mw_window_credit(&account->window, &region, credit->bytes);
    }
}

uint32_t mw_accounts_choose(mw_client *client, uint64_t mesh, uint32_t ranks,
                            const mw_region *region) {
    uint32_t count = mw_region_count(region);
    uint32_t first = (uint32_t)nrand48(client->random) % count;
    uint32_t step = count > 1 ? 1 + (uint32_t)nrand48(client->random) % (count - 1) : 0;
    uint32_t rank = mw_region_rank(region, first);
    uint32_t other = mw_region_rank(region, (first + step) % count);
    /* An actor could not wait for itself. */
    const mw_home *home = client->home;
    if (home && home->mesh == mesh && (rank == home->rank || other == home->rank))
        rank = other = rank == home->rank ? other : rank;
    mw_account *account = client->closed.code ? NULL : open_account(client, mesh, ranks);
    if (!account || (!account->loads && !(account->loads = calloc(ranks, sizeof(uint32_t)))))
        return rank;
    rank = account->loads[other] < account->loads[rank] ? other : rank;
    account->loads[rank]++;
    return rank;
}

void mw_accounts_unload(mw_client *client, uint64_t mesh, uint32_t rank) {
    mw_account *account = find(client, mesh);
    if (account && account->loads && account->loads[rank])
        account->loads[rank]--;
}

void mw_accounts_clear(mw_client *client) {
    mw_account *account;
    MW_TABLE_RELEASE(client->accounts, account);
    for (mw_account *next; account; account = next) {
        next = account->hh.next;
        destroy(account);
    }
}
