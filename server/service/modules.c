/* Each tenant's uploaded modules, by the hash of their contents. It is a cache: a client uploads
 * before it spawns, and sends no bytes if they are here. */
#include "api/limits.h"
#include "api/status.h"
#include "auth/digest.h"
#include "server/service/elf_check.h"
#include "server/service/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    TENANT_MODULES_MAX = 256
};

struct mw_stored_module {
    char digest[MW_DIGEST_LENGTH + 1];
    uint64_t size;
    mw_cargo cargo;
    mw_digest *hash; /* NULL once the module is whole */
    uint32_t holders;
    mw_stored_module *prev, *next;
};

/* With no router, neither the hosts nor the stored state hear of it. */
static void destroy(mw_tenant *tenant, mw_stored_module *module, const mw_router *router) {
    mw_database *records = router ? ((const mw_service *)router)->records : NULL;
    if (records)
        mw_database_note(records, "DELETE FROM modules WHERE number = ?", "i",
                         module->cargo.number);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the module is in the list */
    DL_DELETE(tenant->modules, module);
    tenant->module_count--;
    tenant->module_bytes -= module->size;
    mw_digest_destroy(module->hash);
    mw_cargo_clear(&module->cargo, router);
    free(module);
}

void mw_modules_destroy(mw_tenant *tenant) {
    while (tenant->modules)
        destroy(tenant, tenant->modules, NULL);
}

static bool has_room(const mw_tenant *tenant, uint64_t size) {
    return tenant->module_count < TENANT_MODULES_MAX &&
           tenant->module_bytes + size <= mw_quota_get(tenant, MW_QUOTA_MODULES);
}

static mw_status make_room(const mw_caller *caller, uint64_t size, mw_error *err) {
    mw_tenant *tenant = mw_tenant_of(caller);
    uint64_t quota = mw_quota_get(tenant, MW_QUOTA_MODULES);
    if (size > quota)
        return MW_FAIL(err, MW_OVER_QUOTA,
                       "the module has %llu bytes, and the tenant's quota for modules is %llu",
                       (unsigned long long)size, (unsigned long long)quota);
    for (mw_stored_module *module = tenant->modules, *next; module; module = next) {
        next = module->next;
        if (module->holders || has_room(tenant, size))
            continue;
        destroy(tenant, module, caller->router);
    }
    if (has_room(tenant, size))
        return MW_OK;
    return MW_FAIL(err, MW_OVER_QUOTA,
                   "the tenant's running meshes hold all the room for modules: stop some");
}

mw_stored_module *mw_module_hold(mw_stored_module *module) {
    if (module)
        module->holders++;
    return module;
}

void mw_module_release(mw_stored_module *module) {
    if (module)
        module->holders--;
}

/* Finding a module counts as using it. */
static mw_stored_module *touch(mw_tenant *tenant, const char *digest) {
    mw_stored_module *module = tenant->modules;
    while (module && strcmp(module->digest, digest) != 0)
        module = module->next;
    if (module && module->next) {
        DL_DELETE(tenant->modules, module);
        DL_APPEND(tenant->modules, module);
    }
    return module;
}

static mw_status add(mw_tenant *tenant, const char *digest, uint64_t size, uint64_t number,
                     mw_stored_module **out, mw_error *err) {
    mw_stored_module *module = calloc(1, sizeof *module);
    if (!module || !(module->hash = mw_digest_create())) {
        free(module);
        return MW_FAIL_MEMORY(err);
    }
    snprintf(module->digest, sizeof module->digest, "%s", digest);
    module->cargo = (mw_cargo){.is_module = true, .number = number};
    module->size = size;
    DL_APPEND(tenant->modules, module);
    tenant->module_count++;
    tenant->module_bytes += size;
    *out = module;
    return MW_OK;
}

static mw_status create(const mw_caller *caller, const Pb__UploadRequest *upload,
                        mw_stored_module **out, mw_error *err) {
    mw_service *service = mw_service_of(caller);
    mw_tenant *tenant = mw_tenant_of(caller);
    MW_TRY(make_room(caller, upload->size, err));
    uint64_t number = ++service->last_number;
    if (service->records)
        MW_TRY(mw_database_write(service->records, err, "INSERT INTO modules VALUES (?, ?, ?, ?)",
                                 "issi", number, tenant->name, upload->digest, upload->size));
    return add(tenant, upload->digest, upload->size, number, out, err);
}

static mw_status extend(mw_stored_module *module, mw_bytes data, mw_error *err) {
    char digest[MW_DIGEST_LENGTH + 1];
    mw_vector_append(&module->cargo.bytes, data.data, data.size);
    if (module->cargo.bytes.failed)
        return MW_FAIL_MEMORY(err);
    MW_TRY(mw_digest_add(module->hash, data, err));
    if (module->cargo.bytes.size < module->size)
        return MW_OK;
    MW_TRY(mw_digest_finish(module->hash, digest, err));
    mw_digest_destroy(module->hash);
    module->hash = NULL;
    if (strcmp(digest, module->digest) != 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the uploaded bytes have the digest %s, not %s",
                       digest, module->digest);
    return mw_elf_check((mw_bytes){module->cargo.bytes.data, module->cargo.bytes.size}, err);
}

/* A piece is stored only if it is good, so that what is stored can be read again. */
static mw_status take_piece(const mw_service *service, mw_stored_module *module, mw_bytes data,
                            mw_error *err) {
    uint64_t offset = module->cargo.bytes.size;
    MW_TRY(extend(module, data, err));
    if (!service->records)
        return MW_OK;
    return mw_database_write(service->records, err, "INSERT INTO module_pieces VALUES (?, ?, ?)",
                             "iib", module->cargo.number, offset, data);
}

static mw_status read_piece(void *context, sqlite3_stmt *row, mw_error *err) {
    mw_stored_module *module = context;
    mw_bytes piece = mw_row_bytes(row, 0);
    if (!module->hash || piece.size > module->size - module->cargo.bytes.size)
        return MW_FAIL(err, MW_IO_ERROR, "the module %s is too long", module->digest);
    return extend(module, piece, err);
}

static mw_status read_module(void *context, sqlite3_stmt *row, mw_error *err) {
    mw_service *service = context;
    uint64_t number = mw_row_number(row, 0);
    mw_tenant *tenant;
    mw_stored_module *module;
    service->last_number = MAX(service->last_number, number);
    MW_TRY(mw_tenant_open(service, mw_row_text(row, 1), &tenant, err));
    MW_TRY(add(tenant, mw_row_text(row, 2), mw_row_number(row, 3), number, &module, err));
    return mw_database_read(service->database, read_piece, module, err,
                            "SELECT bytes FROM module_pieces WHERE module = ? ORDER BY offset", "i",
                            number);
}

mw_status mw_modules_read(mw_service *service, mw_error *err) {
    return mw_database_read(service->database, read_module, service, err,
                            "SELECT number, tenant, digest, size FROM modules ORDER BY number", "");
}

static mw_status check_upload(const Pb__UploadRequest *upload, mw_error *err) {
    if (strspn(upload->digest, "0123456789abcdef") != MW_DIGEST_LENGTH ||
        upload->digest[MW_DIGEST_LENGTH])
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "\"%.80s\" is not a SHA-256 in lower-case hexadecimal", upload->digest);
    if (upload->size == 0)
        return MW_FAIL(err, MW_BAD_MODULE, "the module is empty");
    if (upload->size > MW_MODULE_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "the module has %llu bytes, and the limit is 256 MiB",
                       (unsigned long long)upload->size);
    if (upload->offset > upload->size || upload->data.len > upload->size - upload->offset)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the piece reaches past the module's size");
    return MW_OK;
}

mw_status mw_handle_upload(mw_request *request, void *message, mw_error *err) {
    const Pb__UploadRequest *upload = message;
    mw_tenant *tenant = mw_tenant_of(request->caller);
    MW_TRY(check_upload(upload, err));
    mw_stored_module *module = touch(tenant, upload->digest);
    if (module && module->hash && module->size != upload->size) {
        destroy(tenant, module, request->caller->router);
        module = NULL;
    }
    uint64_t received = module ? module->cargo.bytes.size : 0;
    if (upload->offset > received)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the piece is at %llu, but %llu bytes have come",
                       (unsigned long long)upload->offset, (unsigned long long)received);
    /* Two clients may be sending the same module at once. */
    uint64_t known = received - upload->offset;
    if (upload->data.len > known && (!module || module->hash)) {
        if (!module)
            MW_TRY(create(request->caller, upload, &module, err));
        received += upload->data.len - known;
        mw_status status =
            take_piece(mw_service_of(request->caller), module,
                       (mw_bytes){upload->data.data + known, upload->data.len - known}, err);
        if (status != MW_OK)
            destroy(tenant, module, request->caller->router);
        MW_TRY(status);
    }
    Pb__UploadResponse response = PB__UPLOAD_RESPONSE__INIT;
    response.received = received;
    mw_request_respond(request, PB__RESPONSE__KIND_UPLOAD, &response, true);
    return MW_OK;
}

mw_status mw_module_find(mw_tenant *tenant, const char *digest, mw_stored_module **module,
                         mw_error *err) {
    *module = touch(tenant, digest);
    if (!*module || (*module)->hash)
        return MW_FAIL(err, MW_NOT_FOUND, "unknown module \"%.80s\": upload all of it first",
                       digest);
    return MW_OK;
}

char *mw_module_get_digest(mw_stored_module *module) {
    return module ? module->digest : "";
}

mw_cargo *mw_module_get_cargo(mw_stored_module *module) {
    return module ? &module->cargo : NULL;
}
