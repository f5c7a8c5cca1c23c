/* The replies to a call: a value or a failure for each member, by message rank. Immutable. */
#ifndef MILKWEED_VALUE_MESH_H
#define MILKWEED_VALUE_MESH_H

#include <milkweed/shape.h>
#include <milkweed/value.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mw_value_mesh mw_value_mesh;

/* Why one member has no value. The SDK owns it, and later versions may add fields at its end. */
typedef struct mw_failure {
    mw_status code;
    const char *message; /* the cause alone */
    const char *host;
} mw_failure;

/* For a call's result, the shape of the slice that was called. */
MW_API const mw_shape *mw_value_mesh_get_shape(const mw_value_mesh *values);

/* Lends a member's value, or gives its error, whose message names the mesh, the point and the host.
 * Under a reducer, each member that did not fail has the result. */
MW_API MW_CHECK mw_status mw_value_mesh_get(const mw_value_mesh *values, uint32_t rank,
                                            const mw_value **value, mw_error *err);

/* The same for the member at a point, as in "host=1,gpu=0". */
MW_API MW_CHECK mw_status mw_value_mesh_get_at(const mw_value_mesh *values, const char *point,
                                               const mw_value **value, mw_error *err);

/* NULL if the member has a value, or if there is no such rank. */
MW_API const mw_failure *mw_value_mesh_get_failure(const mw_value_mesh *values, uint32_t rank);

/* As mw_mesh_slice and the like do for meshes. The new value mesh shares the replies, ranks them
 * from 0, and is the caller's to destroy. */
MW_API MW_CHECK mw_status mw_value_mesh_slice(const mw_value_mesh *values, const char *on,
                                              mw_value_mesh **view, mw_error *err);
MW_API MW_CHECK mw_status mw_value_mesh_split(const mw_value_mesh *values, const char *label,
                                              const char *into, mw_value_mesh **view,
                                              mw_error *err);
MW_API MW_CHECK mw_status mw_value_mesh_flatten(const mw_value_mesh *values, const char *label,
                                                mw_value_mesh **view, mw_error *err);
MW_API MW_CHECK mw_status mw_value_mesh_rename(const mw_value_mesh *values, const char *label,
                                               const char *new_label, mw_value_mesh **view,
                                               mw_error *err);

MW_API void mw_value_mesh_destroy(mw_value_mesh *values);

#ifdef __cplusplus
}
#endif
#endif
