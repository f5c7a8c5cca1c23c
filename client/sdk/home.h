/* What a client has if it is an actor's. */
#ifndef MW_CLIENT_SDK_HOME_H
#define MW_CLIENT_SDK_HOME_H

#include "api/device_memory.h"
#include "api/pipe.h"

#include <pthread.h>

typedef struct mw_home {
    pthread_t thread; /* the actor's */
    uint64_t mesh, procs;
    uint32_t rank;
    const char *host;

    /* Lends a descriptor to the opener of a pipe on this host, ahead of the pipe's Accept; and
     * takes it there, or gives -1. */
    bool (*give_descriptor)(mw_pipe_key key, int fd);
    int (*take_descriptor)(mw_pipe_key key);

    /* NULL unless the proc has a GPU. */
    const mw_device_memory *(*get_device)(void);
} mw_home;

#endif
