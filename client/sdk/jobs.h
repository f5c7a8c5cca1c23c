/* The thread that runs a client's continuations, one at a time. It is not the one that drives the
 * transport, so a slow continuation holds up no message. It has a lock of its own. */
#ifndef MW_CLIENT_SDK_JOBS_H
#define MW_CLIENT_SDK_JOBS_H

#include <pthread.h>
#include <stdbool.h>

typedef struct mw_job {
    void (*run)(struct mw_job *job);
    struct mw_job *prev, *next;
} mw_job;

typedef struct mw_jobs {
    pthread_mutex_t lock;
    pthread_cond_t wanted;
    pthread_t thread;
    mw_job *queue;
    bool must_end, ended;
} mw_jobs;

/* Starts a thread that leaves signals to the program's own. These two return an errno. */
int mw_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
int mw_jobs_start(mw_jobs *jobs);

/* False if the thread has ended. */
bool mw_jobs_post(mw_jobs *jobs, mw_job *job);

/* Returns when every job has run, those that they posted too. */
void mw_jobs_end(mw_jobs *jobs);

#endif
