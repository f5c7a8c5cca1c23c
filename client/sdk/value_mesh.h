/* Value meshes from the inside: one thread fills one, and then any may read it. */
#ifndef MW_CLIENT_SDK_VALUE_MESH_H
#define MW_CLIENT_SDK_VALUE_MESH_H

#include "client/sdk/mesh.h"

/* NULL if memory has run out. */
mw_value_mesh *mw_value_mesh_create(const mw_mesh *slice);
mw_value_mesh *mw_value_mesh_retain(const mw_value_mesh *values);

/* Gives those members a value, which they share, or if `error` is set a failure. Fails if one of
 * them is out of range or has a result already. */
MW_CHECK mw_status mw_value_mesh_fill(mw_value_mesh *values, const uint32_t *ranks, size_t count,
                                      const mw_value *value, const Pb__Error *error, mw_error *err);

/* Gives the failure to every member that has no result. */
MW_CHECK mw_status mw_value_mesh_fill_rest(mw_value_mesh *values, const Pb__Error *error,
                                           mw_error *err);

/* The member whose result came after so many others, or MW_NO_RANK. */
uint32_t mw_value_mesh_arrival(const mw_value_mesh *values, uint32_t earlier);

/* Whether every member has a result. */
bool mw_value_mesh_full(const mw_value_mesh *values);

/* The error of the lowest rank that failed, if any did. */
MW_CHECK mw_status mw_value_mesh_check(const mw_value_mesh *values, mw_error *err);

#endif
