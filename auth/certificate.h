/* Making a CA, and the certificates that it signs. The keys that it makes are EC P-256. */
#ifndef MW_AUTH_CERTIFICATE_H
#define MW_AUTH_CERTIFICATE_H

#include "auth/identity.h"

#include <stdint.h>

#define MW_DAY INT64_C(86400)

/* The paths of a certificate and of its key. */
typedef struct mw_key_files {
    const char *certificate;
    const char *key;
} mw_key_files;

/* Each function writes both of `files` or neither, replaces none, and gives the key mode 0600.
 * The certificate is valid from an hour ago, for clocks that lag, until `lifetime` seconds from
 * now. */

MW_CHECK mw_status mw_certificate_make_ca(const mw_key_files *files, int64_t lifetime,
                                          mw_error *err);

/* For a server that is dialled by these DNS names and IP addresses. It names no identity. */
MW_CHECK mw_status mw_certificate_make_service(const mw_key_files *files, const mw_key_files *ca,
                                               const char *const *hosts, size_t count,
                                               int64_t lifetime, mw_error *err);

/* For a member or an admin, who can only be a client, or for an agent, which its peers dial too. */
MW_CHECK mw_status mw_certificate_make_identity(const mw_key_files *files, const mw_key_files *ca,
                                                const mw_identity *identity, int64_t lifetime,
                                                mw_error *err);

/* For a holder who keeps its key, and gives the public half as PEM. `*certificate` is PEM text, for
 * the caller to free. */
MW_CHECK mw_status mw_certificate_issue(char **certificate, const char *public_key,
                                        const mw_key_files *ca_files, const mw_identity *identity,
                                        int64_t lifetime, mw_error *err);

#endif
