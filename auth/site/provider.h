/* Checking the JWTs of a site's identity provider. */
#ifndef MW_AUTH_SITE_PROVIDER_H
#define MW_AUTH_SITE_PROVIDER_H

#include "auth/site/claims.h"
#include "auth/site/keys.h"

typedef struct mw_provider {
    char *issuer, *audience, *algorithm;
    char *keys; /* a path */
    mw_mapping mapping;
} mw_provider;

MW_CHECK mw_status mw_provider_check(const mw_provider *provider, mw_error *err);

/* Sets the identity with its credential and expiry. No error quotes the token. */
MW_CHECK mw_status mw_provider_identify(const mw_provider *provider, const mw_provider_keys *keys,
                                        const char *token, mw_identity *identity, mw_error *err);

#endif
