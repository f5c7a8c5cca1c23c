/* Getting a module to the service. */
#ifndef MW_CLIENT_SDK_UPLOAD_H
#define MW_CLIENT_SDK_UPLOAD_H

#include "auth/digest.h"

#include <milkweed/client.h>

/* Sends what the service lacks of the file, waits until it has all, and gives the digest. */
MW_CHECK mw_status mw_upload_module(mw_client *client, const char *path,
                                    char digest[MW_DIGEST_LENGTH + 1], mw_error *err);

#endif
