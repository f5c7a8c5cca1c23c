/* SHA-256, by which modules are named. */
#ifndef MW_AUTH_DIGEST_H
#define MW_AUTH_DIGEST_H

#include "api/vector.h"

#include <milkweed/status.h>

#define MW_DIGEST_LENGTH 64

typedef struct evp_md_ctx_st mw_digest;

/* NULL if memory has run out. */
mw_digest *mw_digest_create(void);
MW_CHECK mw_status mw_digest_add(mw_digest *digest, mw_bytes bytes, mw_error *err);

/* These write it in lower-case hexadecimal, or as it is. Nothing may be added afterwards. */
MW_CHECK mw_status mw_digest_finish(mw_digest *digest, char text[MW_DIGEST_LENGTH + 1],
                                    mw_error *err);
MW_CHECK mw_status mw_digest_finish_bytes(mw_digest *digest, uint8_t bytes[MW_DIGEST_LENGTH / 2],
                                          mw_error *err);
void mw_digest_destroy(mw_digest *digest);

#endif
