/* The children of a subreaper, which inherits whatever its descendants leave behind. */
#ifndef MW_SERVER_PROC_CHILDREN_H
#define MW_SERVER_PROC_CHILDREN_H

/* Kills and reaps every descendant. It leaves only those that it may not see or signal. */
void mw_children_kill(void);

#endif
