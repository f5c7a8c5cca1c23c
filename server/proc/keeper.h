/* The process between an agent and a launcher. It is outside the sandbox and runs no tenant's code.
 * It scrubs the mesh's GPUs, starts the launcher, and exits only when every descendant is gone,
 * however the launcher ended. SIGTERM has it kill them at once, as it does soon after the agent has
 * gone. Its exit status is the launcher's, or MW_KEEPER_SIGNALLED plus the signal that ended that.
 *
 *     --scrub UUID     first has that GPU's memory overwritten
 *     --join FILE      the launcher writes 0 to FILE, and so enters a cgroup
 *     --filter FILE    the command is bubblewrap's, and gets FILE as MW_FILTER_FD
 */
#ifndef MW_SERVER_PROC_KEEPER_H
#define MW_SERVER_PROC_KEEPER_H

/* `arguments` has those options and then a command. Unless there is a filter, this returns the
 * command in the child, for it to carry out with no exec. */
char **mw_keeper_run(char **arguments);

#endif
