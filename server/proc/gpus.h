/* Finding the GPUs. It starts CUDA, so it runs in a process of its own. */
#ifndef MW_SERVER_PROC_GPUS_H
#define MW_SERVER_PROC_GPUS_H

/* Prints each GPU's UUID on a line, as CUDA_VISIBLE_DEVICES takes it: none if there is no driver or
 * the backend does not load, which is explained on stderr. Returns an exit status. */
int mw_gpus_print(void);

#endif
