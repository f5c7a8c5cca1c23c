#include "server/service/contents.h"

#include "api/status.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

static int compare(const void *a, const void *b) {
    return memcmp(a, b, offsetof(mw_content, cargo));
}

void mw_contents_place(mw_folders *folders, mw_cargo *cargo, uint64_t size) {
    cargo->number = folders->store;
    cargo->offset = folders->store_end;
    folders->store_end += roundup(size, MW_STORE_PAGE);
    folders->bytes += roundup(size, MW_STORE_PAGE);
}

void mw_contents_vacate(mw_folders *folders, uint64_t size) {
    folders->bytes -= roundup(size, MW_STORE_PAGE);
}

mw_content *mw_content_hold(mw_folders *folders, const Pb__Entry *file) {
    size_t path_size = strlen(file->path) + 1;
    mw_content *fresh = calloc(1, sizeof *fresh + path_size);
    if (!fresh)
        return NULL;
    fresh->size = file->size;
    memcpy(fresh->digest, file->digest.data, sizeof fresh->digest);
    memcpy(fresh->path, file->path, path_size);
    mw_content **found = tsearch(fresh, &folders->contents, compare);
    if (found && *found == fresh)
        mw_contents_place(folders, &fresh->cargo, fresh->size);
    else
        free(fresh);
    if (!found)
        return NULL;
    (*found)->holders++;
    return *found;
}

void mw_content_release(mw_folders *folders, mw_content *content, const mw_router *router) {
    if (!content || --content->holders)
        return;
    tdelete(content, &folders->contents, compare);
    mw_contents_vacate(folders, content->size);
    mw_cargo_clear(&content->cargo, router);
    mw_digest_destroy(content->hash);
    free(content);
}

static mw_status extend(mw_content *content, mw_bytes data, mw_error *err) {
    uint8_t digest[MW_FILE_DIGEST_SIZE];
    mw_vector_append(&content->cargo.bytes, data.data, data.size);
    if (content->cargo.bytes.failed || (!content->hash && !(content->hash = mw_digest_create())))
        return MW_FAIL_MEMORY(err);
    MW_TRY(mw_digest_add(content->hash, data, err));
    if (!mw_content_is_whole(content))
        return MW_OK;
    MW_TRY(mw_digest_finish_bytes(content->hash, digest, err));
    if (memcmp(digest, content->digest, sizeof digest) != 0)
        return MW_FAIL(
            err, MW_INVALID_ARGUMENT,
            "\"%.300s\" does not have the SHA-256 that was declared: if it changed while "
            "it was being sent, try again",
            content->path);
    return MW_OK;
}

mw_status mw_content_add(mw_content *content, uint64_t offset, mw_bytes data, mw_error *err) {
    uint64_t received = content->cargo.bytes.size;
    if (offset > received || data.size > content->size - offset)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "a piece of \"%.300s\" has %zu bytes at %llu, where %llu of %llu have come",
                       content->path, data.size, (unsigned long long)offset,
                       (unsigned long long)received, (unsigned long long)content->size);
    /* Two clients may be sending the same file at once. */
    uint64_t known = received - offset;
    if (data.size <= known)
        return MW_OK;
    mw_status status = extend(content, (mw_bytes){data.data + known, data.size - known}, err);
    if (status != MW_OK)
        mw_vector_clear(&content->cargo.bytes);
    if (status != MW_OK || mw_content_is_whole(content)) {
        mw_digest_destroy(content->hash);
        content->hash = NULL;
    }
    return status;
}
