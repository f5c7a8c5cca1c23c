/* A batch of Link's requests: its head, its frames, and the parts that are checked as they are
 * decoded. */
#include "api/convert.h"
#include "api/folder.h"
#include "api/ledger.h"
#include "target.h"

enum {
    RANKS = 4096
};

static void check_region(const Pb__Region *given) {
    mw_region region;
    uint8_t seen[RANKS] = {0};
    if (mw_region_from_pb(given, RANKS, &region, NULL) != MW_OK)
        return;
    for (uint32_t i = 0; i < mw_region_count(&region); i++) {
        uint32_t rank = mw_region_rank(&region, i);
        uint32_t found, index;
        MUST(rank < RANKS && !seen[rank]++);
        MUST(mw_region_next(&region, rank, &found, &index) && found == rank && index == i);
    }
}

static void check_folder(const Pb__Folder *folder) {
    if (!folder || mw_folder_check(folder, NULL) != MW_OK)
        return;
    for (size_t i = 0; i < folder->n_entries; i++) {
        const char *path = folder->entries[i]->path;
        MUST(*path != '/' && strncmp(path, "../", 3) != 0 && !strstr(path, "/../"));
    }
}

static mw_status on_request(void *context, void *frame, mw_bytes data, mw_error *err) {
    (void)err;
    const mw_bytes *batch = context;
    const Pb__Request *request = frame;
    const Pb__Target *target =
        request->kind_case == PB__REQUEST__KIND_CALL ? request->call->target : NULL;
    MUST(!data.size ||
         (data.data >= batch->data && data.data + data.size <= batch->data + batch->size));
    if (target && target->members_case == PB__TARGET__MEMBERS_REGION)
        check_region(target->region);
    if (request->kind_case == PB__REQUEST__KIND_DECLARE_FOLDER)
        check_folder(request->declare_folder->folder);
    return MW_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mw_bytes batch = {data, size};
    mw_batch_head head;
    mw_error err;
    bool whole = mw_batch_head_read(batch, &head);
    MUST(mw_batch_read(&pb__request__descriptor, batch, on_request, &batch, &err) != MW_OK ||
         whole);
    return 0;
}
