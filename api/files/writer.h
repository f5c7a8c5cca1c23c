/* A writer from the inside. writer_create.c makes one, and writer.c fills and finishes it. */
#ifndef MW_API_FILES_WRITER_H
#define MW_API_FILES_WRITER_H

#include "api/files/catalog.h"
#include "api/files/coverage.h"
#include "api/files/draft.h"

#include <pthread.h>
#include <stdatomic.h>

struct mw_tensor_writer {
    mw_draft draft;
    mw_catalog catalog;
    bool finished;
    atomic_bool broken;   /* a write or a flush failed, so the draft's contents are unknown */
    pthread_mutex_t lock; /* guards `written` */
    mw_coverage written;
    char path[]; /* as the caller gave it, for messages */
};

#endif
