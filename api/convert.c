#include "api/convert.h"

#include "api/status.h"

Pb__Region mw_region_to_pb(const mw_region *region) {
    Pb__Region pb = PB__REGION__INIT;
    pb.offset = region->offset;
    pb.n_sizes = pb.n_strides = region->dims;
    pb.sizes = (uint32_t *)region->sizes;
    pb.strides = (int32_t *)region->strides;
    return pb;
}

mw_status mw_region_from_pb(const Pb__Region *pb, uint32_t ranks, mw_region *region,
                            mw_error *err) {
    if (!pb)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the region is missing");
    if (pb->n_sizes != pb->n_strides || pb->n_sizes > MW_DIMS_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the region has %zu sizes and %zu strides; it needs as many of each, and at "
                       "most %d",
                       pb->n_sizes, pb->n_strides, MW_DIMS_MAX);
    *region = (mw_region){.offset = pb->offset, .dims = (uint32_t)pb->n_sizes};
    for (size_t dim = 0; dim < pb->n_sizes; dim++) {
        region->sizes[dim] = pb->sizes[dim];
        region->strides[dim] = pb->strides[dim];
    }
    return mw_region_check(region, ranks, err);
}

Pb__Dimension **mw_shape_to_pb(const mw_shape *shape, mw_pb_shape *room) {
    for (size_t dim = 0; dim < shape->region.dims; dim++) {
        Pb__Dimension *dimension = room->pointers[dim] = &room->dimensions[dim];
        pb__dimension__init(dimension);
        dimension->label = (char *)shape->labels[dim];
        dimension->size = shape->region.sizes[dim];
    }
    return room->pointers;
}

mw_status mw_shape_from_pb(Pb__Dimension *const *dimensions, size_t count, mw_shape *shape,
                           mw_error *err) {
    *shape = (mw_shape){0};
    for (size_t dim = 0; dim < count; dim++)
        MW_TRY(mw_shape_append(shape, dimensions[dim]->label, dimensions[dim]->size, err));
    return MW_OK;
}

mw_status mw_slice_from_pb(const Pb__Region *pb, char *const *labels, size_t label_count,
                           uint32_t ranks, mw_shape *slice, mw_error *err) {
    mw_region region;
    *slice = (mw_shape){0};
    MW_TRY(mw_region_from_pb(pb, ranks, &region, err));
    if (label_count != region.dims)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the mesh has %u sizes, but %zu labels",
                       region.dims, label_count);
    for (uint32_t dim = 0; dim < region.dims; dim++)
        MW_TRY(mw_shape_append(slice, labels[dim], region.sizes[dim], err));
    slice->region = region;
    return MW_OK;
}

Pb__Error mw_error_to_pb(mw_status code, const char *message, const char *host) {
    Pb__Error pb = PB__ERROR__INIT;
    pb.code = (Pb__Code)code;
    pb.message = (char *)message;
    if (host)
        pb.host = (char *)host;
    return pb;
}

mw_status mw_error_from_pb(const Pb__Error *pb, mw_error *err) {
    mw_status code = mw_status_from_wire(pb->code);
    return MW_FAIL(err, code, "%s", pb->message);
}
