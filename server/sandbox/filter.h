/* The system calls that a sandbox is refused. */
#ifndef MW_SERVER_SANDBOX_FILTER_H
#define MW_SERVER_SANDBOX_FILTER_H

#include <milkweed/status.h>

/* Writes the seccomp program, as bubblewrap takes it. */
MW_CHECK mw_status mw_filter_write(int fd, mw_error *err);

#endif
