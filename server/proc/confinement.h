/* The last step into a sandbox. Bubblewrap runs as root, so that it can mount folders whose parents
 * the tenant may not enter, and starts the launcher with only the right to change its ids. */
#ifndef MW_SERVER_PROC_CONFINEMENT_H
#define MW_SERVER_PROC_CONFINEMENT_H

#include <stdbool.h>
#include <sys/types.h>

/* Takes `id` as its uid and its only gid, for good, and lets go of the agent's log. The procs can
 * then neither trace this process nor, as it is the first of their namespace, kill it. */
bool mw_confinement_enter(uid_t id);

/* In a new proc, once it has closed the launcher's descriptors. Outside a sandbox it does nothing.
 */
void mw_confinement_start_proc(void);

#endif
