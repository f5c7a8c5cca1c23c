/* The access file: which of the site's CAs and which identity provider the service believes, and
 * what their word is worth. docs/security.md has its keys. */
#ifndef MW_AUTH_SITE_POLICY_H
#define MW_AUTH_SITE_POLICY_H

#include "auth/identity.h"
#include "auth/pem.h"

typedef struct mw_site_policy mw_site_policy;

/* Reads the file and those that it names. */
MW_CHECK mw_status mw_site_policy_load(mw_site_policy **policy, const char *path, mw_error *err);

/* The rest take NULL for a service that has no access file. */
void mw_site_policy_destroy(mw_site_policy *policy);

/* Each of the files that it names in turn, and NULL after the last. */
const char *mw_site_policy_get_file(const mw_site_policy *policy, size_t index);

/* Appends the PEM text of its CAs. */
void mw_site_policy_append_cas(const mw_site_policy *policy, mw_vector *text);

/* Sets the identity with its credential, and `*until`, when the chain expires. A certificate's own
 * URI counts only if it comes from `cluster_ca`. */
MW_CHECK mw_status mw_site_policy_identify_certificate(const mw_site_policy *policy,
                                                       mw_chain *cluster_ca, mw_chain *chain,
                                                       mw_identity *identity, int64_t *until,
                                                       mw_error *err);

MW_CHECK mw_status mw_site_policy_identify_jwt(const mw_site_policy *policy, const char *token,
                                               mw_identity *identity, mw_error *err);

#endif
