/* The audit log: a line of JSON for each change and each refusal. A thread of its own writes the
 * file, so no turn waits for the disk. Any thread may add to it. */
#ifndef MW_SERVER_DAEMON_AUDIT_H
#define MW_SERVER_DAEMON_AUDIT_H

#include "auth/identity.h"

/* With no path there is no log. Closing writes what is left. */
MW_CHECK mw_status mw_audit_open(const char *path, mw_error *err);
void mw_audit_close(void);

/* Something was done. `action` is the RPC's name. The details are in the format of Jansson's
 * json_pack, whose strings must be UTF-8 and whose I is a json_int_t, a long long:
 *     mw_audit(call->identity, "SetQuota", "{s:s, s:I}", "of", tenant, "gpus", 8LL); */
void mw_audit(const mw_identity *who, const char *action, const char *details, ...);

/* Something was refused. Those that come too fast from one source are only counted. With no audit
 * log it goes to the daemon's. */
void mw_audit_refusal(const mw_identity *who, const char *action, const mw_error *cause);

#endif
