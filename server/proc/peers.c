#include "server/proc/peers.h"

#include "api/clock.h"
#include "server/proc/actor.h"

#include <stdlib.h>
#include <utlist.h>

_Static_assert(MW_POST_MAX <= MW_PAYLOAD_MAX, "a post is one record");

mw_status mw_actor_post(mw_actor *actor, uint32_t rank, uint64_t tag, const void *data, size_t size,
                        mw_error *err) {
    if (rank >= mw_shape_count(&actor->setup->shape) || size > MW_POST_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "cannot post %zu bytes to rank %u", size, rank);
    mw_record record = {.kind = MW_RECORD_POST, .size = (uint32_t)size, .rank = rank, .total = tag};
    mw_actor_send(actor, &record, data);
    return MW_OK;
}

static mw_status check_known_failures(const mw_actor *actor, uint32_t rank, mw_error *err) {
    for (const mw_notice *failed = actor->failed_peers; failed; failed = failed->next) {
        char point[MW_SHAPE_TEXT_MAX];
        if (rank - failed->head.rank < failed->head.count)
            return MW_FAIL(err, MW_COLLECTIVE_FAILED, "rank %u (%s) has failed: %s", rank,
                           mw_shape_format_point(&actor->setup->shape, rank, point),
                           failed->payload);
    }
    return MW_OK;
}

mw_status mw_actor_check_peer(mw_actor *actor, uint32_t rank, mw_error *err) {
    while (mw_actor_pump(actor, 0))
        continue;
    return check_known_failures(actor, rank, err);
}

static mw_notice *find_post(const mw_actor *actor, uint32_t rank, uint64_t tag) {
    mw_notice *post = actor->posts;
    while (post && (post->head.rank != rank || post->head.total != tag))
        post = post->next;
    return post;
}

mw_status mw_actor_receive(mw_actor *actor, uint32_t rank, uint64_t tag, int timeout_ms,
                           const void **data, size_t *size, mw_error *err) {
    int64_t deadline = timeout_ms ? mw_deadline(timeout_ms / 1e3) : 0;
    free(actor->lent_post);
    actor->lent_post = NULL;
    mw_notice *post;
    while (!(post = find_post(actor, rank, tag))) {
        if (mw_actor_pump(actor, 0))
            continue;
        MW_TRY(check_known_failures(actor, rank, err));
        if (!mw_actor_pump(actor, deadline))
            return MW_FAIL(err, MW_TIMEOUT, "no post has come from rank %u", rank);
    }
    DL_DELETE(actor->posts, post);
    actor->lent_post = post;
    *data = post->payload;
    *size = post->head.size;
    return MW_OK;
}

uint32_t mw_actor_host_of(const mw_actor *actor, uint32_t rank) {
    uint32_t low = 0;
    for (uint32_t high = actor->setup->hosts; high - low > 1;) {
        uint32_t middle = (low + high) / 2;
        *(actor->setup->first_ranks[middle] <= rank ? &low : &high) = middle;
    }
    return low;
}

int mw_actor_get_shared_fd(const mw_actor *actor) {
    return actor->shared_fd;
}

const char *mw_actor_get_plugin_dir(const mw_actor *actor) {
    (void)actor;
    return mw_plugin_dir();
}
