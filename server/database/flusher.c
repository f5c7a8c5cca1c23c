/* The thread that does the waiting for the disk. It syncs the write-ahead log after each commit,
 * and moves the log into the file when that has grown. */
#include "api/status.h"
#include "server/database/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CHECKPOINT_PAGES = 256
};

typedef struct mw_flusher {
    sqlite3 *sqlite; /* the thread's own connection */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wanted;
    int pages; /* in the log, if it has been written since the last sync */
    bool stopping;
} mw_flusher;

static void flush(const mw_flusher *self, int pages) {
    int log =
        open(sqlite3_filename_wal(sqlite3_db_filename(self->sqlite, "main")), O_RDONLY | O_CLOEXEC);
    if (log >= 0) {
        fdatasync(log);
        close(log);
    }
    /* A connection finds out that there is a log by reading. */
    if (pages >= CHECKPOINT_PAGES)
        sqlite3_exec(self->sqlite, "PRAGMA user_version; PRAGMA wal_checkpoint(PASSIVE)", NULL,
                     NULL, NULL);
}

static void *run(void *context) {
    mw_flusher *self = context;
    pthread_mutex_lock(&self->lock);
    while (self->pages || !self->stopping) {
        int pages = self->pages;
        if (!pages) {
            pthread_cond_wait(&self->wanted, &self->lock);
            continue;
        }
        self->pages = 0;
        pthread_mutex_unlock(&self->lock);
        flush(self, pages);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static int on_commit(void *context, sqlite3 *sqlite, const char *name, int pages) {
    mw_flusher *self = context;
    (void)sqlite;
    (void)name;
    pthread_mutex_lock(&self->lock);
    self->pages = pages;
    pthread_cond_signal(&self->wanted);
    pthread_mutex_unlock(&self->lock);
    return SQLITE_OK;
}

mw_status mw_flusher_start(mw_database *database, const char *path, mw_error *err) {
    mw_flusher *self = malloc(sizeof *self);
    if (!self)
        return MW_FAIL_MEMORY(err);
    *self = (mw_flusher){.lock = PTHREAD_MUTEX_INITIALIZER, .wanted = PTHREAD_COND_INITIALIZER};
    int failure = sqlite3_open_v2(path, &self->sqlite, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK
                      ? pthread_create(&self->thread, NULL, run, self)
                      : EIO;
    if (failure) {
        sqlite3_close(self->sqlite);
        free(self);
        errno = failure;
        return MW_FAIL_ERRNO(err, "cannot start to flush %s", path);
    }
    database->flusher = self;
    sqlite3_wal_hook(database->sqlite, on_commit, self);
    return MW_OK;
}

void mw_flusher_stop(mw_database *database) {
    mw_flusher *self = database->flusher;
    if (!self)
        return;
    sqlite3_wal_hook(database->sqlite, NULL, NULL);
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->wanted);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    sqlite3_close(self->sqlite);
    free(self);
}
