/* What a certificate says of its holder. */
#ifndef MW_AUTH_HOLDER_H
#define MW_AUTH_HOLDER_H

#include "auth/identity.h"
#include "auth/pem.h"

/* The kinds of credential that can be revoked, by how their names start. */
#define MW_CERTIFICATE_PREFIX "certificate:"
#define MW_TOKEN_PREFIX "token:"
#define MW_SUBJECT_PREFIX "subject:"
#define MW_USER_PREFIX "user:"

/* Sets the tenant, role and name from the certificate's URI. With none it sets nothing. */
MW_CHECK mw_status mw_holder_identify(const X509 *certificate, mw_identity *identity,
                                      mw_error *err);

/* The credential's name comes from its public key. A digest of the whole certificate would not do,
 * since its holder can write an ECDSA signature in a second way. */
MW_CHECK mw_status mw_holder_name_certificate(const X509 *certificate,
                                              char credential[MW_CREDENTIAL_MAX + 1],
                                              mw_error *err);

/* The name that stands for all of an identity's credentials. Returns `credential`. */
char *mw_holder_name_user(const mw_identity *identity, char credential[MW_CREDENTIAL_MAX + 1]);

#endif
