/* Elements between hosts, in posts. */
#include "gpu/collective/algorithms.h"

#include <string.h>

mw_status mw_group_send(const mw_group *group, uint32_t host, uint32_t local, const void *data,
                        size_t size, mw_error *err) {
    for (size_t done = 0; done < size; done += MW_LINK_POST_MAX)
        MW_TRY(mw_group_post(
            group, host, local,
            (mw_bytes){(const uint8_t *)data + done, mw_least(MW_LINK_POST_MAX, size - done)},
            err));
    return MW_OK;
}

typedef enum arrival {
    REPLACES,
    GOES_BEFORE,
    GOES_AFTER,
} arrival;

/* Receives `size` bytes, and combines them with those of `total` or replaces those. */
static mw_status receive(const mw_group *group, const mw_collective *collective, uint32_t host,
                         uint32_t local, arrival how, uint8_t *total, size_t size, mw_error *err) {
    for (size_t done = 0; done < size; done += MW_LINK_POST_MAX) {
        mw_bytes post;
        uint8_t *out = total + done;
        MW_TRY(mw_group_receive(group, host, local, &post, err));
        if (post.size != mw_least(MW_LINK_POST_MAX, size - done))
            return MW_FAIL(err, MW_PROTOCOL_ERROR, "rank %u sent %zu bytes out of turn",
                           mw_group_rank(group, host, local), post.size);
        if (how == REPLACES)
            memcpy(out, post.data, post.size);
        else if (how == GOES_BEFORE)
            mw_collective_combine(collective, out, post.data, out, post.size);
        else
            mw_collective_combine(collective, out, out, post.data, post.size);
    }
    return MW_OK;
}

mw_status mw_group_take(const mw_group *group, uint32_t host, uint32_t local, void *data,
                        size_t size, mw_error *err) {
    return receive(group, NULL, host, local, REPLACES, data, size, err);
}

static mw_status receive_term(const mw_group *group, const mw_collective *collective, uint32_t host,
                              arrival how, uint8_t *total, size_t size, mw_error *err) {
    return receive(group, collective, host, group->local % mw_group_count_on(group, host), how,
                   total, size, err);
}

mw_status mw_group_fold(const mw_group *group, const mw_collective *collective, uint8_t *total,
                        size_t size, mw_error *err) {
    if (group->host == 1) {
        MW_TRY(receive_term(group, collective, 0, GOES_BEFORE, total, size, err));
    } else if (group->host > 1) {
        for (uint32_t host = 0; host < group->host; host++)
            MW_TRY(receive_term(group, collective, host, host ? GOES_AFTER : REPLACES,
                                group->scratch, size, err));
        mw_collective_combine(collective, total, group->scratch, total, size);
    }
    for (uint32_t host = group->host + 1; host < group->hosts; host++)
        MW_TRY(receive_term(group, collective, host, GOES_AFTER, total, size, err));
    return MW_OK;
}
