/* The way out to a mesh of engine actors. */
#include "client/tensor/outlet.h"

enum {
    CLAIM_ATTEMPTS = 8
};

static mw_status send_program(void *actors, const char *on, mw_bytes program, mw_error *err) {
    mw_mesh *slice = NULL;
    if (on)
        MW_TRY(mw_mesh_slice(actors, on, &slice, err));
    mw_status status = mw_cast(on ? slice : actors, "run", err, "b", program.data, program.size);
    mw_mesh_destroy(slice);
    return status;
}

/* Once a member has failed, casts to the mesh reach nobody, and the others' shards may be out of
 * date. A call to all of them, beside the fetch, finds that out. */
static mw_status fetch_shard(void *actors, const char *on, uint64_t number, mw_value **shard,
                             mw_error *err) {
    mw_mesh *slice;
    MW_TRY(mw_mesh_slice(actors, on ? on : "", &slice, err));
    mw_call_options options = {.size = sizeof options, .reducer = MW_REDUCE_MAX};
    mw_future *roll_call = mw_call_with(actors, "epoch", &options, NULL);
    mw_future *fetched = mw_fetch(slice, number);
    mw_mesh_destroy(slice);
    mw_status status = mw_await(roll_call, err);
    if (status == MW_OK)
        return mw_await_value(fetched, shard, err);
    mw_future_destroy(fetched);
    return status;
}

static mw_status sync_all(void *actors, uint64_t epoch, mw_error *err) {
    return mw_await(mw_call(actors, "sync", "I", (int64_t)epoch), err);
}

static void release_mesh(void *actors) {
    mw_mesh_destroy(actors);
}

static const mw_tensor_outlet outlet = {send_program, fetch_shard, sync_all, release_mesh};

static mw_status read_latest_epoch(const mw_value_mesh *replies, int64_t *latest, mw_error *err) {
    uint32_t count = mw_shape_count(mw_value_mesh_get_shape(replies));
    *latest = 0;
    for (uint32_t member = 0; member < count; member++) {
        const mw_value *reply;
        int64_t epoch, rank, size;
        MW_TRY(mw_value_mesh_get(replies, member, &reply, err));
        MW_TRY(mw_value_read(reply, err, "{epoch: I, rank: I, size: I}", &epoch, &rank, &size));
        if (rank != member || size != count)
            return MW_FAIL(err, MW_WRONG_MESH, "tensors need a whole mesh of engines, not a slice");
        *latest = epoch > *latest ? epoch : *latest;
    }
    return *latest < INT64_MAX ? MW_OK : MW_FAIL(err, MW_TOO_LARGE, "there is no later epoch");
}

static mw_status claim(const mw_mesh *actors, int64_t *epoch, mw_error *err) {
    mw_value_mesh *replies;
    mw_status status = mw_await_values(mw_call(actors, "epoch", NULL), &replies, err);
    if (status == MW_OK)
        status = read_latest_epoch(replies, epoch, err);
    mw_value_mesh_destroy(replies);
    MW_TRY(status);
    return mw_await(mw_call(actors, "claim", "I", ++*epoch), err);
}

mw_status mw_engines_create(const mw_mesh *actors, mw_engines **engines, mw_error *err) {
    int64_t epoch = 0;
    mw_status status = MW_STALE;
    /* Two that claim the same epoch at once may each win some members, and so both lose. */
    for (int attempt = 0; attempt < CLAIM_ATTEMPTS && status == MW_STALE; attempt++)
        status = claim(actors, &epoch, err);
    MW_TRY(status);
    mw_mesh *own;
    MW_TRY(mw_mesh_slice(actors, "", &own, err));
    status = mw_engines_open(&outlet, own, mw_mesh_get_shape(own), (uint64_t)epoch, engines, err);
    if (status != MW_OK)
        mw_mesh_destroy(own);
    return status;
}
