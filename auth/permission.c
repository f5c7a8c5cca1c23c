#include "auth/permission.h"

#include <string.h>

enum {
    MEMBER = 1U << MW_ROLE_MEMBER,
    ADMIN = 1U << MW_ROLE_ADMIN,
    AGENT = 1U << MW_ROLE_AGENT,
};

struct mw_permission {
    const char *method;
    unsigned roles;
};

static const mw_permission table[] = {
    {"/milkweed.v1.Mesh/Spawn", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Call", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Cast", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Fetch", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Stop", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Upload", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/DeclareFolder", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/UploadFiles", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Sync", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Logs", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Events", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/ListResults", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/DropResult", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/ListMeshes", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/ListHosts", MEMBER | ADMIN},
    {"/milkweed.v1.Mesh/Link", MEMBER | ADMIN},
    {"/milkweed.v1.Agent/Join", AGENT},
    {"/milkweed.v1.Peer/Relay", AGENT},
    {"/milkweed.v1.Peer/Reach", AGENT},
    {"/grpc.health.v1.Health/Check", MEMBER | ADMIN | AGENT},
    {"/grpc.health.v1.Health/Watch", MEMBER | ADMIN | AGENT},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", MEMBER | ADMIN | AGENT},
    {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", MEMBER | ADMIN | AGENT},
};

const mw_permission *mw_permission_find(const char *method) {
    for (size_t row = 0; row < sizeof table / sizeof *table; row++)
        if (strcmp(table[row].method, method) == 0)
            return &table[row];
    return NULL;
}

mw_status mw_permission_check(const mw_permission *permission, const mw_identity *identity,
                              mw_error *err) {
    if (permission && (permission->roles & (1U << identity->role)))
        return MW_OK;
    return MW_FAIL(err, MW_PERMISSION_DENIED, "the role %s may not use %s",
                   mw_role_name(identity->role),
                   permission ? permission->method : "a method that has no permissions");
}
