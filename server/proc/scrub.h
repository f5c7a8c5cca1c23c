/* Overwriting a GPU's memory, which CUDA does not promise to clear between processes. It starts
 * CUDA, so it runs in a process of its own. */
#ifndef MW_SERVER_PROC_SCRUB_H
#define MW_SERVER_PROC_SCRUB_H

/* Zeroes all of the GPU's memory that can be allocated. Returns 0, or prints the reason on a line
 * and returns 1. Whoever starts the process limits its time. */
int mw_scrub_gpu(const char *uuid);

#endif
