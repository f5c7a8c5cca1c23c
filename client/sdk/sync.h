/* Sending a folder to the cluster. */
#ifndef MW_CLIENT_SDK_SYNC_H
#define MW_CLIENT_SDK_SYNC_H

#include "auth/digest.h"

#include <milkweed/client.h>

typedef struct mw_sent_folder {
    char name[MW_DIGEST_LENGTH + 1]; /* the service's for it */
    uint64_t files, uploaded_files, uploaded_bytes;
} mw_sent_folder;

/* Uploads the files that the service lacks, and waits until it has them. */
MW_CHECK mw_status mw_upload_folder(mw_client *client, const char *path, mw_sent_folder *sent,
                                    mw_error *err);

#endif
