/* Which roles may use which RPC. What the table does not allow is denied. */
#ifndef MW_AUTH_PERMISSION_H
#define MW_AUTH_PERMISSION_H

#include "auth/identity.h"

/* A method's row, from its gRPC path such as "/milkweed.v1.Mesh/Call". NULL if it has none. */
typedef struct mw_permission mw_permission;
const mw_permission *mw_permission_find(const char *method);

/* The path of each row in turn, and NULL after the last. */
const char *mw_permission_get_method(size_t row);

/* Fails with MW_PERMISSION_DENIED, naming the role and the method. A NULL row allows nobody. */
MW_CHECK mw_status mw_permission_check(const mw_permission *permission, const mw_identity *identity,
                                       mw_error *err);

#endif
