/* A folder of certificates: ca.pem and ca.key, and for each holder STEM.pem, STEM.key and perhaps
 * STEM.yaml. Nothing here replaces a file. */
#ifndef MW_CLI_KEYRING_H
#define MW_CLI_KEYRING_H

#include "auth/certificate.h"

#include <limits.h>

#define CLI_CA_STEM "ca"

typedef struct cli_keyring {
    const char *folder;
    int64_t lifetime; /* of what is made, in seconds */
} cli_keyring;

typedef struct cli_key_paths {
    char certificate[PATH_MAX];
    char key[PATH_MAX];
    char config[PATH_MAX];
} cli_key_paths;

MW_CHECK mw_status cli_keyring_paths(const cli_keyring *keyring, const char *stem,
                                     cli_key_paths *paths, mw_error *err);

/* Makes the folder too, if there is none. */
MW_CHECK mw_status cli_keyring_make_ca(const cli_keyring *keyring, mw_error *err);

MW_CHECK mw_status cli_keyring_make_service(const cli_keyring *keyring, const char *stem,
                                            const char *const *hosts, size_t count, mw_error *err);

/* Given the service's address, it writes the holder's client configuration too. */
MW_CHECK mw_status cli_keyring_make_identity(const cli_keyring *keyring, const char *stem,
                                             const mw_identity *identity, const char *address,
                                             mw_error *err);

#endif
