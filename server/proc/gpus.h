/* Finding and checking the GPUs. Either starts CUDA, so it runs in a process of its own. */
#ifndef MW_SERVER_PROC_GPUS_H
#define MW_SERVER_PROC_GPUS_H

/* Prints each GPU's UUID on a line, as CUDA_VISIBLE_DEVICES takes it: none if there is no driver or
 * the backend does not load, which is explained on stderr. Returns an exit status. */
int mw_gpus_print(void);

/* Makes a context on the GPU, and writes and reads back 4 MiB with each bit both ways. Returns 0,
 * or prints the reason on a line and returns 1. A sick driver may never answer, so whoever starts
 * the process limits its time. */
int mw_gpus_check(const char *uuid);

#endif
