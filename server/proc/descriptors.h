/* Descriptors that go from proc to proc on one host, through the agent, beside a pipe's frames. Any
 * thread may use these. */
#ifndef MW_SERVER_PROC_DESCRIPTORS_H
#define MW_SERVER_PROC_DESCRIPTORS_H

#include "api/pipe.h"

#include <stdbool.h>

/* Before the proc has a second thread. */
void mw_descriptors_start(int socket);

/* Takes one that has come on the socket. */
void mw_descriptors_file(mw_pipe_key key, int fd);

/* As in mw_home. */
bool mw_descriptors_give(mw_pipe_key key, int fd);
int mw_descriptors_take(mw_pipe_key key);

#endif
