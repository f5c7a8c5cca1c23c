/* A proc's main thread, which only starts actors. */
#ifndef MW_SERVER_PROC_PROC_H
#define MW_SERVER_PROC_PROC_H

/* Serves the agent's socket, and exits when that closes. */
_Noreturn void mw_proc_run(int socket);

#endif
