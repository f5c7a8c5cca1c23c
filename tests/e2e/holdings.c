#include "tests/e2e/holdings.h"

#include "api/decode.h"
#include "api/limits.h"
#include "auth/file.h"

#include <stdio.h>

#define MESH(method) "/milkweed.v1.Mesh/" method

static rpc *ask(const holdings *self, const cluster *where, const char *method, void *request) {
    rpc *call = rpc_open(where, self->user, method);
    rpc_send(call, request);
    return call;
}

/* The probe, with the user's name at its end to give it a digest of its own. */
static void upload_module(holdings *self, const cluster *where) {
    mw_vector bytes = {0};
    mw_digest *digest = mw_digest_create();
    SUCCEEDS(mw_file_read("", MW_BUILD_DIR "/lib/milkweed/probe.so", 16 * MW_MIB, &bytes, &err));
    mw_vector_append(&bytes, self->user, strlen(self->user));
    SUCCEEDS(mw_digest_add(digest, (mw_bytes){bytes.data, bytes.size}, &err));
    SUCCEEDS(mw_digest_finish(digest, self->module, &err));
    Pb__UploadRequest upload = PB__UPLOAD_REQUEST__INIT;
    upload.digest = self->module;
    upload.size = self->module_size = bytes.size;
    upload.data = mw_binary((mw_bytes){bytes.data, bytes.size});
    SUCCEEDS(rpc_close(ask(self, where, MESH("Upload"), &upload), NULL, &err));
    mw_digest_destroy(digest);
    mw_vector_clear(&bytes);
}

static void declare_folder(holdings *self, const cluster *where) {
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.path = self->name;
    entry.kind = PB__ENTRY_KIND__ENTRY_KIND_FOLDER;
    Pb__Folder folder = PB__FOLDER__INIT;
    folder.entries = (Pb__Entry *[]){&entry};
    folder.n_entries = 1;
    Pb__DeclareFolderRequest request = PB__DECLARE_FOLDER_REQUEST__INIT;
    request.folder = &folder;
    rpc *call = ask(self, where, MESH("DeclareFolder"), &request);
    const Pb__DeclareFolderResponse *named =
        rpc_receive(call, &pb__declare_folder_response__descriptor);
    REQUIRE(named);
    snprintf(self->folder, sizeof self->folder, "%s", named->folder);
    SUCCEEDS(rpc_close(call, NULL, &err));
}

static void close_unless_there(rpc *call) {
    mw_error err;
    mw_status status = rpc_close(call, NULL, &err);
    if (status != MW_OK && status != MW_ALREADY_EXISTS)
        FAIL_TEST("%s", err.message);
}

static void spawn_mesh(holdings *self, const cluster *where) {
    Pb__ProcSpec procs = PB__PROC_SPEC__INIT;
    procs.workdir = self->folder;
    Pb__ActorSpec actors = PB__ACTOR_SPEC__INIT;
    actors.class_name = "probe";
    Pb__SpawnRequest spawn = PB__SPAWN_REQUEST__INIT;
    spawn.name = self->name;
    spawn.where_case = PB__SPAWN_REQUEST__WHERE_PROCS;
    spawn.procs = &procs;
    spawn.actors = &actors;
    rpc *call = ask(self, where, MESH("Spawn"), &spawn);
    const Pb__SpawnResponse *made = rpc_receive(call, &pb__spawn_response__descriptor);
    if (made)
        self->mesh = made->mesh->id;
    close_unless_there(call);
}

void holdings_restore(holdings *self, const cluster *where) {
    spawn_mesh(self, where);
    Pb__Target target = PB__TARGET__INIT;
    target.mesh_case = PB__TARGET__MESH_ID;
    target.id = self->mesh;
    Pb__CallRequest call = PB__CALL_REQUEST__INIT;
    call.target = &target;
    call.endpoint = "get";
    call.keep = self->name;
    close_unless_there(ask(self, where, MESH("Call"), &call));
}

void holdings_make(holdings *self, const cluster *where, const char *user) {
    *self = (holdings){.user = user};
    snprintf(self->name, sizeof self->name, "held-by-%s", user);
    cluster_write_config(where, user, (char[PATH_MAX]){0});
    upload_module(self, where);
    declare_folder(self, where);
    holdings_restore(self, where);
}
