/* From what a site's CA or identity provider says of somebody to a tenant and a role. A
 * certificate's fields and a JWT's claims are both a JSON object here, so one kind of rule serves.
 */
#ifndef MW_AUTH_SITE_CLAIMS_H
#define MW_AUTH_SITE_CLAIMS_H

#include "auth/identity.h"

#include <jansson.h>
#include <openssl/x509.h>

typedef struct mw_rule {
    char **when; /* each is FIELD=VALUE, and all must hold */
    unsigned when_count;
    char *tenant;
    char *role;
} mw_rule;

typedef struct mw_mapping {
    char *name; /* the field that names the holder */
    mw_rule *rules;
    unsigned rules_count;
} mw_mapping;

MW_CHECK mw_status mw_mapping_check(const mw_mapping *mapping, mw_error *err);

/* By the first rule that holds. The name is from the field `default_name` unless the mapping has
 * another, with '_' for each byte that a name may not have. */
MW_CHECK mw_status mw_mapping_apply(const mw_mapping *mapping, const json_t *claims,
                                    const char *default_name, mw_identity *identity, mw_error *err);

/* Whether the claim is that text, or a list that has it. */
bool mw_claim_has(const json_t *claim, const char *text);

/* The subject's attributes by their short names, and the alternative names as DNS, URI and email.
 * NULL if memory has run out. */
json_t *mw_claims_from_certificate(const X509 *certificate);

#endif
