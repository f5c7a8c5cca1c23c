/* A thread that does tasks in order: a stream, for a backend whose kernels have finished when they
 * return. One other thread gives it the tasks. */
#ifndef MW_GPU_ENGINE_WORKER_H
#define MW_GPU_ENGINE_WORKER_H

#include <milkweed/status.h>
#include <stdint.h>

typedef struct mw_worker mw_worker;

/* The start of a block from malloc, which is freed once it has run. */
typedef struct mw_task {
    void (*run)(struct mw_task *task);
    struct mw_task *next;
} mw_task;

MW_CHECK mw_status mw_worker_create(mw_worker **worker, mw_error *err);
/* When it has done all its tasks. Accepts NULL. */
void mw_worker_destroy(mw_worker *worker);

/* Waits while the worker is far behind. */
void mw_worker_add(mw_worker *worker, mw_task *task);

/* Waits until it has done what it has been given so far. */
void mw_worker_await(mw_worker *worker);

/* Makes `then` wait for that instead. */
void mw_worker_precede(mw_worker *first, mw_worker *then);

#endif
