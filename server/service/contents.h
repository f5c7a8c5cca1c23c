/* The contents of a tenant's files, by size and hash. Folders share them. */
#ifndef MW_SERVER_SERVICE_CONTENTS_H
#define MW_SERVER_SERVICE_CONTENTS_H

#include "api/folder.h"
#include "auth/digest.h"
#include "server/service/provision.h"

typedef struct mw_content {
    uint64_t size;
    uint8_t digest[MW_FILE_DIGEST_SIZE];
    mw_cargo cargo;
    mw_digest *hash; /* of what has come, while that is a part */
    uint32_t holders;
    uint64_t listed; /* by which answer it was last called missing */
    char path[];     /* of the first file that had it, for errors */
} mw_content;

/* Gives an empty cargo the next `size` bytes of the tenant's store. */
void mw_contents_place(mw_folders *folders, mw_cargo *cargo, uint64_t size);
/* Counts `size` bytes as free again. */
void mw_contents_vacate(mw_folders *folders, uint64_t size);

/* Finds or adds the contents of a file that is not empty. NULL if memory has run out. */
mw_content *mw_content_hold(mw_folders *folders, const Pb__Entry *file);
/* Accepts NULL. `router` is as for mw_cargo_clear. */
void mw_content_release(mw_folders *folders, mw_content *content, const mw_router *router);

static inline bool mw_content_is_whole(const mw_content *content) {
    return content->cargo.bytes.size == content->size;
}

/* Bytes that are there already are skipped. If the whole has another hash, it starts over. */
MW_CHECK mw_status mw_content_add(mw_content *content, uint64_t offset, mw_bytes data,
                                  mw_error *err);

#endif
