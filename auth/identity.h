/* Who is asking. A certificate names its holder in one URI among its subject alternative names:
 * milkweed://TENANT/ROLE/NAME. */
#ifndef MW_AUTH_IDENTITY_H
#define MW_AUTH_IDENTITY_H

#include "api/name.h"

#define MW_IDENTITY_SCHEME "milkweed://"

/* An agent's certificate has this one DNS name, after the agent's own. Other agents check it when
 * they dial, and since it can never resolve, an agent cannot pose as the service. */
#define MW_AGENT_DOMAIN ".agent.milkweed.invalid"

/* The tenants of admins and of agents. No member may have either. */
#define MW_ADMIN_TENANT "admin"
#define MW_AGENT_TENANT "cluster"

typedef enum mw_role {
    MW_ROLE_NONE = 0, /* may do nothing */
    MW_ROLE_MEMBER,
    MW_ROLE_ADMIN,
    MW_ROLE_AGENT,
    MW_ROLE_VIEWER,
    MW_ROLE_NEWCOMER, /* a host that has a join token, and no certificate yet */
    MW_ROLE_COUNT,
} mw_role;

#define MW_CREDENTIAL_MAX 263

typedef struct mw_identity {
    char tenant[MW_NAME_MAX + 1];
    char name[MW_NAME_MAX + 1];
    mw_role role;

    /* The rest is known of those whom a listener has let in. */
    char credential[MW_CREDENTIAL_MAX + 1]; /* its public name, as in "token:0f3a..." */
    char address[46];
    int64_t expiry; /* when its open calls end, in seconds since 1970; 0 for never */
} mw_identity;

const char *mw_role_name(mw_role role);
/* MW_ROLE_NONE if there is none of that name. */
mw_role mw_role_find(const char *name);

/* Fails with MW_INVALID_ARGUMENT if a name is not allowed, or the role is not for that tenant. */
MW_CHECK mw_status mw_identity_init(mw_identity *identity, const char *tenant, mw_role role,
                                    const char *name, mw_error *err);

/* Writes the URI, and returns `uri`. */
#define MW_IDENTITY_URI_MAX (sizeof MW_IDENTITY_SCHEME + 3 * (size_t)(MW_NAME_MAX + 1))
char *mw_identity_format(const mw_identity *identity, char uri[MW_IDENTITY_URI_MAX]);

/* Reads `size` bytes of a URI. Fails with MW_UNAUTHENTICATED, saying what is wrong with it. */
MW_CHECK mw_status mw_identity_parse(const char *uri, size_t size, mw_identity *identity,
                                     mw_error *err);

#endif
