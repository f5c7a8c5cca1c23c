/* Admin's RPCs for quotas and usage, whose context is the service. */
#ifndef MW_SERVER_ACCESS_QUOTAS_H
#define MW_SERVER_ACCESS_QUOTAS_H

#include "server/access/admin.h"

extern const mw_admin_method mw_quota_methods[];

#endif
