/* A launcher's reading of what its procs print. Each proc's stdout and stderr are one pipe, which
 * is always drained. A flood costs the tenant's own launcher its time, and never reaches the agent.
 */
#ifndef MW_SERVER_PROC_OUTPUT_H
#define MW_SERVER_PROC_OUTPUT_H

#include <stdint.h>

typedef struct mw_output mw_output;

/* NULL, with errno, if it fails. */
mw_output *mw_output_create(uint32_t procs);
void mw_output_destroy(mw_output *output);

/* Makes a proc's pipe, and gives the end to write to, or -1 with errno. */
int mw_output_open(mw_output *output, uint32_t index);

/* Advancing never blocks. It is due when the descriptor is readable, or after the milliseconds that
 * it returned last, which are -1 for never. */
int mw_output_get_fd(const mw_output *output);
int mw_output_advance(mw_output *output);

/* These wait for the agent to take the lines. The first passes on all that a proc that has ended
 * left, and the second answers MW_LAUNCH_FLUSH. */
void mw_output_finish(mw_output *output, uint32_t index);
void mw_output_flush(mw_output *output);

#endif
