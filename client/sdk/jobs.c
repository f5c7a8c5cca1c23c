#include "client/sdk/jobs.h"

#include <signal.h>
#include <utlist.h>

int mw_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure)
        pthread_setname_np(*thread, name);
    return failure;
}

static void *run_jobs(void *argument) {
    mw_jobs *jobs = argument;
    pthread_mutex_lock(&jobs->lock);
    while (jobs->queue || !jobs->must_end) {
        mw_job *job = jobs->queue;
        if (!job) {
            pthread_cond_wait(&jobs->wanted, &jobs->lock);
            continue;
        }
        jobs->queue = NULL;
        pthread_mutex_unlock(&jobs->lock);
        for (mw_job *next; job; job = next) {
            next = job->next;
            job->run(job);
        }
        pthread_mutex_lock(&jobs->lock);
    }
    jobs->ended = true;
    pthread_mutex_unlock(&jobs->lock);
    return NULL;
}

int mw_jobs_start(mw_jobs *jobs) {
    *jobs = (mw_jobs){.lock = PTHREAD_MUTEX_INITIALIZER, .wanted = PTHREAD_COND_INITIALIZER};
    return mw_thread_start(&jobs->thread, "mw-then", run_jobs, jobs);
}

bool mw_jobs_post(mw_jobs *jobs, mw_job *job) {
    pthread_mutex_lock(&jobs->lock);
    bool open = !jobs->ended;
    if (open) {
        DL_APPEND(jobs->queue, job);
        pthread_cond_signal(&jobs->wanted);
    }
    pthread_mutex_unlock(&jobs->lock);
    return open;
}

void mw_jobs_end(mw_jobs *jobs) {
    pthread_mutex_lock(&jobs->lock);
    jobs->must_end = true;
    pthread_cond_signal(&jobs->wanted);
    pthread_mutex_unlock(&jobs->lock);
    pthread_join(jobs->thread, NULL);
}
