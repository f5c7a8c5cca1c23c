#include "gpu/engine/worker.h"

#include "api/status.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    BEHIND_MAX = 4096
};

struct mw_worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t given, progressed;
    mw_task *first, *last;
    uint64_t added, done;
    bool ending;
};

static void *work(void *argument) {
    mw_worker *self = argument;
    pthread_setname_np(pthread_self(), "mw-stream");
    pthread_mutex_lock(&self->lock);
    while (self->first || !self->ending) {
        mw_task *task = self->first;
        if (!task) {
            pthread_cond_wait(&self->given, &self->lock);
            continue;
        }
        self->first = task->next;
        pthread_mutex_unlock(&self->lock);
        task->run(task);
        free(task);
        pthread_mutex_lock(&self->lock);
        self->done++;
        pthread_cond_broadcast(&self->progressed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

mw_status mw_worker_create(mw_worker **worker, mw_error *err) {
    mw_worker *self = malloc(sizeof *self);
    if (!self)
        return MW_FAIL_MEMORY(err);
    *self = (mw_worker){.lock = PTHREAD_MUTEX_INITIALIZER,
                        .given = PTHREAD_COND_INITIALIZER,
                        .progressed = PTHREAD_COND_INITIALIZER};
    int failure = pthread_create(&self->thread, NULL, work, self);
    if (!failure) {
        *worker = self;
        return MW_OK;
    }
    free(self);
    errno = failure;
    return MW_FAIL_ERRNO(err, "cannot start a stream's thread");
}

void mw_worker_destroy(mw_worker *worker) {
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->ending = true;
    pthread_cond_signal(&worker->given);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    free(worker);
}

void mw_worker_add(mw_worker *worker, mw_task *task) {
    task->next = NULL;
    pthread_mutex_lock(&worker->lock);
    while (worker->added - worker->done >= BEHIND_MAX)
        pthread_cond_wait(&worker->progressed, &worker->lock);
    *(worker->first ? &worker->last->next : &worker->first) = task;
    worker->last = task;
    worker->added++;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->given);
}

static void await_count(mw_worker *worker, uint64_t count) {
    pthread_mutex_lock(&worker->lock);
    while (worker->done < count)
        pthread_cond_wait(&worker->progressed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

void mw_worker_await(mw_worker *worker) {
    await_count(worker, worker->added);
}

typedef struct waiting {
    mw_task task;
    mw_worker *other;
    uint64_t count;
} waiting;

static void run_waiting(mw_task *task) {
    const waiting *self = (const waiting *)task;
    await_count(self->other, self->count);
}

void mw_worker_precede(mw_worker *first, mw_worker *then) {
    waiting *task = malloc(sizeof *task);
    if (!task) {
        mw_worker_await(first);
        return;
    }
    *task = (waiting){{run_waiting, NULL}, first, first->added};
    mw_worker_add(then, &task->task);
}
