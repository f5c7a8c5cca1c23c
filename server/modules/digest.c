/* The plugin digest.so, for actors that upload. */
#include "server/proc/plugins.h"

const mw_digests mw_digests_plugin = {mw_digest_create, mw_digest_add, mw_digest_finish,
                                      mw_digest_finish_bytes, mw_digest_destroy};
