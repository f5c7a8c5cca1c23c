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

/* A post, or the news that peers have failed. */
typedef struct mw_notice {
    mw_record head;
    struct mw_notice *prev, *next;
    _Alignas(max_align_t) char payload[]; /* followed by a NUL */
} mw_notice;

/* Of the post that a thread has been lent. */
static pthread_key_t lent;

static void create_key(void) {
    if (pthread_key_create(&lent, free) != 0)
        mw_proc_give_up("there is no key left for a thread's posts");
}

void mw_inbox_open(mw_inbox *inbox, const mw_lane *first) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    pthread_mutex_init(&inbox->lock, NULL);
    mw_lane_open_other(first, MW_LANE_POSTS, &inbox->lane);
}

static void free_notices(mw_notice *notice) {
    for (mw_notice *next; notice; notice = next) {
        next = notice->next;
        free(notice);
    }
}

void mw_inbox_clear(mw_inbox *inbox) {
    free_notices(inbox->posts);
    free_notices(inbox->failed_peers);
}

/* These three need the lock. */
static void take_news(mw_inbox *inbox) {
    mw_record record;
    for (mw_peek found; (found = mw_lane_peek(&inbox->lane, &record)) != MW_PEEK_EMPTY;) {
        mw_notice *notice =
            found == MW_PEEK_RECORD ? malloc(sizeof *notice + record.size + 1) : NULL;
        if (!notice)
            mw_proc_give_up("a lane has been overwritten, or there is no memory for a post");
        mw_lane_take(&inbox->lane, &record, notice->payload);
        mw_lane_wake_agent(&inbox->lane);
        notice->head = record;
        notice->payload[record.size] = '\0';
        mw_notice **list = record.kind == MW_RECORD_POST ? &inbox->posts : &inbox->failed_peers;
        DL_APPEND(*list, notice);
    }
}

static mw_status check_known_failures(const mw_actor *actor, uint32_t rank, mw_error *err) {
    for (const mw_notice *failed = actor->inbox.failed_peers; failed; failed = failed->next) {
        char point[MW_SHAPE_TEXT_MAX];
        if (rank - failed->head.rank < failed->head.count)
            return MW_FAIL(err, MW_COLLECTIVE_FAILED, "rank %u (%s) has failed: %s", rank,
                           mw_shape_format_point(&actor->setup->shape, rank, point),
                           failed->payload);
    }
    return MW_OK;
}

static mw_notice *take_post(mw_inbox *inbox, uint32_t rank, uint64_t tag) {
    mw_notice *post = inbox->posts;
    while (post && ((rank != MW_ANY_PEER && post->head.rank != rank) || post->head.total != tag))
        post = post->next;
    if (post)
        DL_DELETE(inbox->posts, post);
    return post;
}

/* With a NULL `post` it only checks the peer. */
static mw_status look(mw_actor *actor, uint32_t rank, uint64_t tag, mw_notice **post,
                      mw_error *err) {
    pthread_mutex_lock(&actor->inbox.lock);
    take_news(&actor->inbox);
    bool found = post && (*post = take_post(&actor->inbox, rank, tag));
    mw_status status = found ? MW_OK : check_known_failures(actor, rank, err);
    pthread_mutex_unlock(&actor->inbox.lock);
    return status;
}

mw_status mw_actor_check_peer(mw_actor *actor, uint32_t rank, mw_error *err) {
    return rank == MW_ANY_PEER ? mw_actor_check_peers(actor, err) : look(actor, rank, 0, NULL, err);
}

mw_status mw_actor_check_peers(mw_actor *actor, mw_error *err) {
    pthread_mutex_lock(&actor->inbox.lock);
    take_news(&actor->inbox);
    const mw_notice *failed = actor->inbox.failed_peers;
    mw_status status = failed ? check_known_failures(actor, failed->head.rank, err) : MW_OK;
    pthread_mutex_unlock(&actor->inbox.lock);
    return status;
}

mw_status mw_actor_receive(mw_actor *actor, uint32_t rank, uint64_t tag, int timeout_ms,
                           const void **data, size_t *size, mw_error *err) {
    int64_t deadline = mw_deadline(timeout_ms / 1e3);
    mw_notice *post;
    MW_TRY(look(actor, rank, tag, &post, err));
    while (!post) {
        if (mw_now() >= deadline)
            return MW_FAIL(err, MW_TIMEOUT, "no post has come from rank %u", rank);
        uint32_t ticket = mw_lane_doze(&actor->inbox.lane);
        MW_TRY(look(actor, rank, tag, &post, err));
        if (post)
            break;
        mw_lane_sleep(&actor->inbox.lane, ticket, deadline);
        MW_TRY(look(actor, rank, tag, &post, err));
    }
    free(pthread_getspecific(lent));
    if (pthread_setspecific(lent, post) != 0)
        mw_proc_give_up("out of memory for a post");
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
