/* What a proc loads only when an actor needs it, so that it starts fast. Any thread may use these.
 */
#ifndef MW_SERVER_PROC_PLUGINS_H
#define MW_SERVER_PROC_PLUGINS_H

#include "api/device_memory.h"
#include "auth/digest.h"

/* NULL if the build has no CUDA, or its libraries are missing. */
const mw_device_memory *mw_plugins_get_device_memory(void);

/* The functions of auth/digest.h, which a proc takes from digest.so. Linking OpenSSL would also fix
 * its version for the modules that bring their own. */
typedef struct mw_digests {
    __typeof__(mw_digest_create) *create;
    __typeof__(mw_digest_add) *add;
    __typeof__(mw_digest_finish) *finish;
    __typeof__(mw_digest_finish_bytes) *finish_bytes;
    __typeof__(mw_digest_destroy) *destroy;
} mw_digests;

MW_API extern const mw_digests mw_digests_plugin;

#endif
