#include "auth/identity.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    const char *tenant; /* the one tenant that has this role, and that has no members */
} roles[] = {
    [MW_ROLE_NONE] = {"none", NULL},
    [MW_ROLE_MEMBER] = {"member", NULL},
    [MW_ROLE_ADMIN] = {"admin", MW_ADMIN_TENANT},
    [MW_ROLE_AGENT] = {"agent", MW_AGENT_TENANT},
    [MW_ROLE_VIEWER] = {"viewer", NULL},
    [MW_ROLE_NEWCOMER] = {"newcomer", MW_AGENT_TENANT},
};

const char *mw_role_name(mw_role role) {
    return roles[(size_t)role < MW_ROLE_COUNT ? role : MW_ROLE_NONE].name;
}

mw_role mw_role_find(const char *name) {
    for (size_t role = 0; role < MW_ROLE_COUNT; role++)
        if (strcmp(roles[role].name, name) == 0)
            return (mw_role)role;
    return MW_ROLE_NONE;
}

static mw_status check_pair(const char *tenant, mw_role role, mw_error *err) {
    if (role == MW_ROLE_NONE || (size_t)role >= MW_ROLE_COUNT)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the role is not member, viewer, admin or agent");
    if (roles[role].tenant && strcmp(tenant, roles[role].tenant) != 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the role %s belongs to the tenant \"%s\" alone",
                       roles[role].name, roles[role].tenant);
    for (size_t other = 0; other < MW_ROLE_COUNT; other++)
        if (!roles[role].tenant && roles[other].tenant && strcmp(tenant, roles[other].tenant) == 0)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "the tenant \"%s\" is reserved for %ss",
                           tenant, roles[other].name);
    return MW_OK;
}

mw_status mw_identity_init(mw_identity *identity, const char *tenant, mw_role role,
                           const char *name, mw_error *err) {
    *identity = (mw_identity){0};
    MW_TRY(mw_name_check("tenant", tenant, err));
    MW_TRY(check_pair(tenant, role, err));
    MW_TRY(mw_name_check(roles[role].name, name, err));
    memcpy(identity->tenant, tenant, strlen(tenant) + 1);
    memcpy(identity->name, name, strlen(name) + 1);
    identity->role = role;
    return MW_OK;
}

char *mw_identity_format(const mw_identity *identity, char uri[MW_IDENTITY_URI_MAX]) {
    snprintf(uri, MW_IDENTITY_URI_MAX, MW_IDENTITY_SCHEME "%s/%s/%s", identity->tenant,
             mw_role_name(identity->role), identity->name);
    return uri;
}

static mw_status parse(const char *uri, size_t size, mw_identity *identity, mw_error *err) {
    char text[MW_IDENTITY_URI_MAX] = "";
    if (size >= sizeof text)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is too long");
    if (memchr(uri, '\0', size))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it holds a NUL");
    memcpy(text, uri, size);

    char *rest = text + strlen(MW_IDENTITY_SCHEME);
    const char *tenant = strsep(&rest, "/");
    const char *role = strsep(&rest, "/");
    if (strncmp(text, MW_IDENTITY_SCHEME, strlen(MW_IDENTITY_SCHEME)) != 0 || !rest)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is not %sTENANT/ROLE/NAME",
                       MW_IDENTITY_SCHEME);
    return mw_identity_init(identity, tenant, mw_role_find(role), rest, err);
}

mw_status mw_identity_parse(const char *uri, size_t size, mw_identity *identity, mw_error *err) {
    *identity = (mw_identity){0};
    mw_error cause;
    if (parse(uri, size, identity, &cause) == MW_OK)
        return MW_OK;
    int shown = (int)(size < MW_IDENTITY_URI_MAX ? size : MW_IDENTITY_URI_MAX);
    return MW_FAIL(err, MW_UNAUTHENTICATED, "the certificate's URI \"%.*s\" is no identity: %s",
                   shown, uri, cause.message);
}
