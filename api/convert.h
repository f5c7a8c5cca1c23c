/* Regions, shapes and errors, to and from their protobuf structs. What comes in is validated. What
 * goes out points into its source, which must outlive it. */
#ifndef MW_API_CONVERT_H
#define MW_API_CONVERT_H

#include "api/shape.h"

#include <milkweed/device.h>
#include <milkweed/v1/mesh.pb-c.h>

Pb__Region mw_region_to_pb(const mw_region *region);
MW_CHECK mw_status mw_region_from_pb(const Pb__Region *pb, uint32_t ranks, mw_region *region,
                                     mw_error *err);

/* Room for a `repeated Dimension` field. Not movable once filled. */
typedef struct mw_pb_shape {
    Pb__Dimension dimensions[MW_DIMS_MAX];
    Pb__Dimension *pointers[MW_DIMS_MAX];
} mw_pb_shape;

/* Returns the field, which has as many items as the shape has dimensions. */
Pb__Dimension **mw_shape_to_pb(const mw_shape *shape, mw_pb_shape *room);
MW_CHECK mw_status mw_shape_from_pb(Pb__Dimension *const *dimensions, size_t count, mw_shape *shape,
                                    mw_error *err);

/* A labelled region of a mesh that has `ranks`. */
MW_CHECK mw_status mw_slice_from_pb(const Pb__Region *pb, char *const *labels, size_t label_count,
                                    uint32_t ranks, mw_shape *slice, mw_error *err);

Pb__Error mw_error_to_pb(mw_status code, const char *message, const char *host);

/* Fills `err`, and returns its code. */
mw_status mw_error_from_pb(const Pb__Error *pb, mw_error *err);

static inline Pb__Device mw_device_to_pb(mw_device device) {
    return (Pb__Device)(device + PB__DEVICE__DEVICE_CPU);
}

static inline mw_device mw_device_from_pb(Pb__Device device) {
    return device == PB__DEVICE__DEVICE_CUDA ? MW_CUDA : MW_CPU;
}

#endif
