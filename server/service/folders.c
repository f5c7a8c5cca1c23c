/* Each tenant's declared folders, by the hash of their lists. Like the modules they are a cache,
 * from which those that no mesh holds go when there is no room. */
#include "api/status.h"
#include "server/service/contents.h"
#include "server/service/state.h"

#include <stdlib.h>

enum {
    TENANT_FOLDERS_MAX = 256
};

struct mw_folder {
    char name[MW_DIGEST_LENGTH + 1];
    mw_cargo list; /* the Folder, with its offsets */
    uint32_t holders;
    mw_folder *prev, *next;
    size_t count;
    mw_content *contents[]; /* by entry; NULL for one that has no bytes */
};

static void destroy(mw_folders *folders, mw_folder *folder, const mw_router *router) {
    DL_DELETE(folders->list, folder);
    folders->count--;
    for (size_t i = 0; i < folder->count; i++)
        mw_content_release(folders, folder->contents[i], router);
    mw_contents_vacate(folders, folder->list.bytes.size);
    mw_cargo_clear(&folder->list, router);
    free(folder);
}

void mw_folders_destroy(mw_folders *folders) {
    while (folders->list)
        destroy(folders, folders->list, NULL);
}

mw_folder *mw_folder_hold(mw_folder *folder) {
    if (folder)
        folder->holders++;
    return folder;
}

void mw_folder_release(mw_folder *folder) {
    if (folder)
        folder->holders--;
}

size_t mw_folder_cargo_count(const mw_folder *folder) {
    return folder->count + 1;
}

mw_cargo *mw_folder_get_cargo(mw_folder *folder, size_t index) {
    if (index == folder->count)
        return &folder->list;
    return folder->contents[index] ? &folder->contents[index]->cargo : NULL;
}

/* Finding a folder counts as using it. */
static mw_status touch(mw_folders *folders, const char *name, mw_folder **out, mw_error *err) {
    mw_folder *folder = folders->list;
    while (folder && strcmp(folder->name, name) != 0)
        folder = folder->next;
    if (!folder)
        return MW_FAIL(err, MW_NOT_FOUND, "unknown folder \"%.80s\": declare it first", name);
    if (folder->next) {
        DL_DELETE(folders->list, folder);
        DL_APPEND(folders->list, folder);
    }
    *out = folder;
    return MW_OK;
}

static bool fits(const mw_folders *folders, uint64_t quota) {
    return folders->count <= TENANT_FOLDERS_MAX && folders->bytes <= quota;
}

/* The newcomer holds its contents already, so those that it shares with an old folder stay. */
static mw_status make_room(mw_folders *folders, uint64_t quota, const mw_folder *newcomer,
                           const mw_router *router, mw_error *err) {
    for (mw_folder *folder = folders->list, *next; folder != newcomer; folder = next) {
        next = folder->next;
        if (!folder->holders && !fits(folders, quota))
            destroy(folders, folder, router);
    }
    if (fits(folders, quota))
        return MW_OK;
    return MW_FAIL(err, MW_OVER_QUOTA,
                   "the folder, with those that running meshes hold, passes the tenant's quota of "
                   "%llu bytes for folders",
                   (unsigned long long)quota);
}

static mw_status fill(mw_folders *folders, mw_folder *folder, const Pb__Folder *list,
                      mw_error *err) {
    for (size_t i = 0; i < folder->count; i++) {
        Pb__Entry *entry = list->entries[i];
        bool has_bytes = mw_entry_is_file(entry) && entry->size;
        if (has_bytes && !(folder->contents[i] = mw_content_hold(folders, entry)))
            return MW_FAIL_MEMORY(err);
        entry->offset = has_bytes ? folder->contents[i]->cargo.offset : 0;
    }
    mw_encode(&folder->list.bytes, &list->base);
    mw_contents_place(folders, &folder->list, folder->list.bytes.size);
    return folder->list.bytes.failed ? MW_FAIL_MEMORY(err) : MW_OK;
}

static mw_status create(const mw_caller *caller, const char *name, const Pb__Folder *list,
                        mw_folder **out, mw_error *err) {
    mw_folders *folders = &mw_tenant_of(caller)->folders;
    mw_folder *folder = calloc(1, sizeof *folder + list->n_entries * sizeof(mw_content *));
    if (!folder)
        return MW_FAIL_MEMORY(err);
    memcpy(folder->name, name, sizeof folder->name);
    folder->count = list->n_entries;
    DL_APPEND(folders->list, folder);
    folders->count++;
    if (!folders->store)
        folders->store = ++mw_service_of(caller)->last_number;
    mw_status status = fill(folders, folder, list, err);
    if (status == MW_OK)
        status = make_room(folders, mw_quota_get(mw_tenant_of(caller), MW_QUOTA_FOLDERS), folder,
                           caller->router, err);
    if (status == MW_OK)
        *out = folder;
    else
        destroy(folders, folder, caller->router);
    return status;
}

static mw_status name_folder(const Pb__Folder *list, char *name, mw_error *err) {
    mw_vector encoded = {0};
    mw_encode(&encoded, &list->base);
    mw_digest *hash = encoded.failed ? NULL : mw_digest_create();
    mw_status status = hash ? mw_digest_add(hash, (mw_bytes){encoded.data, encoded.size}, err)
                            : MW_FAIL_MEMORY(err);
    if (status == MW_OK)
        status = mw_digest_finish(hash, name, err);
    mw_digest_destroy(hash);
    mw_vector_clear(&encoded);
    return status;
}

static mw_status answer_declaration(mw_request *request, mw_folder *folder, mw_error *err) {
    uint64_t answer = ++mw_service_of(request->caller)->last_number;
    Pb__DeclareFolderResponse response = PB__DECLARE_FOLDER_RESPONSE__INIT;
    response.folder = folder->name;
    if (!(response.missing = calloc(folder->count + 1, sizeof *response.missing)))
        return MW_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < folder->count; i++) {
        mw_content *content = folder->contents[i];
        if (!content || mw_content_is_whole(content) || content->listed == answer)
            continue;
        content->listed = answer;
        response.missing[response.n_missing++] = i;
    }
    mw_request_respond(request, PB__RESPONSE__KIND_DECLARE_FOLDER, &response, true);
    free(response.missing);
    return MW_OK;
}

mw_status mw_handle_declare_folder(mw_request *request, void *message, mw_error *err) {
    static const Pb__Folder empty = PB__FOLDER__INIT;
    const Pb__DeclareFolderRequest *declaration = message;
    const Pb__Folder *list = declaration->folder ? declaration->folder : &empty;
    char name[MW_DIGEST_LENGTH + 1];
    mw_folder *folder;
    MW_TRY(mw_folder_check(list, err));
    MW_TRY(name_folder(list, name, err));
    if (touch(&mw_tenant_of(request->caller)->folders, name, &folder, NULL) != MW_OK)
        MW_TRY(create(request->caller, name, list, &folder, err));
    return answer_declaration(request, folder, err);
}

mw_status mw_handle_upload_files(mw_request *request, void *message, mw_error *err) {
    const Pb__UploadFilesRequest *upload = message;
    mw_folder *folder;
    MW_TRY(touch(&mw_tenant_of(request->caller)->folders, upload->folder, &folder, err));
    for (size_t i = 0; i < upload->n_pieces; i++) {
        const Pb__FilePiece *piece = upload->pieces[i];
        if (piece->entry >= folder->count || !folder->contents[piece->entry])
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "the folder's entry %u is not a file that has bytes", piece->entry);
        MW_TRY(mw_content_add(folder->contents[piece->entry], piece->offset,
                              mw_binary_bytes(piece->data), err));
    }
    Pb__UploadFilesResponse response = PB__UPLOAD_FILES_RESPONSE__INIT;
    mw_request_respond(request, PB__RESPONSE__KIND_UPLOAD_FILES, &response, true);
    return MW_OK;
}

mw_status mw_folder_find_whole(mw_tenant *tenant, const char *name, mw_folder **out,
                               mw_error *err) {
    mw_folder *folder;
    MW_TRY(touch(&tenant->folders, name, &folder, err));
    for (size_t i = 0; i < folder->count; i++)
        if (folder->contents[i] && !mw_content_is_whole(folder->contents[i]))
            return MW_FAIL(err, MW_NOT_FOUND, "the folder lacks \"%.300s\": upload all of it first",
                           folder->contents[i]->path);
    *out = mw_folder_hold(folder);
    return MW_OK;
}
