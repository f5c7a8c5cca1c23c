/* Who is let in to the service. */
#ifndef MW_SERVER_ACCESS_ACCESS_H
#define MW_SERVER_ACCESS_ACCESS_H

#include "server/access/admin.h"

extern const mw_admin_method mw_access_methods[];

#endif
