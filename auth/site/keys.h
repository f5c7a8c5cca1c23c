/* An identity provider's public keys, from a JWK set or from PEM keys and certificates. */
#ifndef MW_AUTH_SITE_KEYS_H
#define MW_AUTH_SITE_KEYS_H

#include <milkweed/status.h>
#include <stddef.h>

#define MW_PROVIDER_KEYS_MAX 16

typedef struct mw_provider_keys {
    char *pems[MW_PROVIDER_KEYS_MAX];
    size_t count;
} mw_provider_keys;

/* Keeps those that suit the algorithm, which is RS or ES and a number, and fails if none does. The
 * caller clears the keys, which start zeroed, also after a failure. */
MW_CHECK mw_status mw_provider_keys_read(mw_provider_keys *keys, const char *path,
                                         const char *algorithm, mw_error *err);
void mw_provider_keys_clear(mw_provider_keys *keys);

#endif
