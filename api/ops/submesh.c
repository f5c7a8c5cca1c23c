#include "api/ops/submesh.h"

#include "api/convert.h"

#include <string.h>

Pb__View *mw_view_to_pb(const mw_shape *view, mw_pb_view *room) {
    pb__view__init(&room->view);
    room->region = mw_region_to_pb(&view->region);
    room->view.region = &room->region;
    room->view.labels = room->labels;
    room->view.n_labels = view->region.dims;
    for (uint32_t dim = 0; dim < view->region.dims; dim++)
        room->labels[dim] = (char *)view->labels[dim];
    return &room->view;
}

mw_status mw_view_from_pb(const Pb__View *pb, uint32_t ranks, mw_shape *view, mw_error *err) {
    if (!pb)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a mesh is missing");
    return mw_slice_from_pb(pb->region, pb->labels, pb->n_labels, ranks, view, err);
}

Pb__Sharding *mw_wish_to_pb(const mw_wish *wish, mw_pb_sharding *room) {
    pb__sharding__init(&room->sharding);
    room->sharding.placements = room->pointers;
    for (size_t along = 0; along < MW_DIMS_MAX; along++) {
        Pb__DimensionPlacement *pb = room->pointers[along] = &room->placements[along];
        mw_placement_code code = wish->placements.along[along];
        pb__dimension_placement__init(pb);
        if (mw_is_shard(code)) {
            pb->kind_case = PB__DIMENSION_PLACEMENT__KIND_SHARD;
            pb->shard = wish->from_end >> along & 1 ? -code : code - 1;
        } else if (mw_is_partial(code)) {
            pb->kind_case = PB__DIMENSION_PLACEMENT__KIND_PARTIAL;
            pb->partial = mw_pending_reduction(code);
        }
        if (code != MW_REPLICATE)
            room->sharding.n_placements = along + 1;
    }
    return &room->sharding;
}

mw_status mw_wish_from_pb(const Pb__Sharding *pb, const mw_shape *mesh, mw_wish *wish,
                          mw_error *err) {
    *wish = (mw_wish){0};
    if (pb->n_placements > mw_shape_dims(mesh))
        return MW_FAIL(err, MW_WRONG_PLACEMENT,
                       "there are %zu placements for a mesh of %zu dimensions", pb->n_placements,
                       mw_shape_dims(mesh));
    for (size_t along = 0; along < pb->n_placements; along++) {
        const Pb__DimensionPlacement *one = pb->placements[along];
        if (one->kind_case == PB__DIMENSION_PLACEMENT__KIND_SHARD)
            MW_TRY(mw_wish_shard(wish, along, one->shard, err));
        else if (one->kind_case == PB__DIMENSION_PLACEMENT__KIND_PARTIAL)
            MW_TRY(mw_wish_partial(wish, along, one->partial, err));
    }
    return MW_OK;
}

Pb__Sharding *mw_sharding_to_pb(const mw_symbol *tensor, mw_pb_sharding *room) {
    return tensor->is_sharded ? mw_wish_to_pb(&(mw_wish){tensor->placements, 0}, room) : NULL;
}

mw_status mw_sharding_from_pb(const Pb__Sharding *pb, const mw_shape *mesh, mw_symbol *tensor,
                              mw_error *err) {
    mw_wish wish;
    if (!(tensor->is_sharded = pb != NULL))
        return MW_OK;
    MW_TRY(mw_wish_from_pb(pb, mesh, &wish, err));
    return mw_wish_apply(&wish, &tensor->layout, &tensor->placements, err);
}

mw_status mw_symbol_check_like(const mw_symbol *given, const mw_symbol *wanted,
                               const mw_shape *mesh, mw_error *err) {
    char texts[2][MW_OPERAND_TEXT_MAX];
    mw_status status =
        given->layout.dtype != wanted->layout.dtype                    ? MW_WRONG_DTYPE
        : !mw_layouts_have_same_sizes(&given->layout, &wanted->layout) ? MW_WRONG_SHAPE
        : given->is_sharded != wanted->is_sharded || given->placements.all != wanted->placements.all
            ? MW_WRONG_PLACEMENT
            : MW_OK;
    if (status == MW_OK)
        return MW_OK;
    return MW_FAIL(err, status, "is %s, not %s", mw_symbol_format(given, mesh, texts[0]),
                   mw_symbol_format(wanted, mesh, texts[1]));
}

uint64_t mw_view_key(const mw_shape *view) {
    static const uint64_t prime = UINT64_C(0x100000001b3);
    const mw_region *region = &view->region;
    uint64_t hash = (UINT64_C(0xcbf29ce484222325) ^ region->offset) * prime;
    for (uint32_t dim = 0; dim < region->dims; dim++) {
        hash = (hash ^ region->sizes[dim]) * prime;
        hash = (hash ^ (region->sizes[dim] > 1 ? (uint32_t)region->strides[dim] : 0)) * prime;
        for (const char *letter = view->labels[dim]; *letter; letter++)
            hash = (hash ^ (uint8_t)*letter) * prime;
    }
    return hash;
}

bool mw_view_find(const mw_shape *view, uint32_t rank, uint32_t *index) {
    uint32_t found;
    return mw_region_next(&view->region, rank, &found, index) && found == rank;
}

mw_status mw_pairing_init(mw_pairing *pairing, const mw_shape *source, const mw_shape *destination,
                          mw_error *err) {
    char texts[2][MW_SHAPE_TEXT_MAX];
    *pairing = (mw_pairing){source, destination, .extra = (1U << mw_shape_dims(destination)) - 1};
    for (size_t dim = 0; dim < mw_shape_dims(source); dim++) {
        size_t *match = &pairing->dims[dim];
        if (mw_shape_find(destination, source->labels[dim], match, NULL) != MW_OK ||
            mw_shape_size(destination, *match) != mw_shape_size(source, dim))
            return MW_FAIL(err, MW_WRONG_MESH,
                           "the tensor's mesh is [%s], and [%s] has no dimension \"%s\" of that "
                           "size: slice or rename it first",
                           mw_shape_format(source, texts[0]),
                           mw_shape_format(destination, texts[1]), source->labels[dim]);
        pairing->extra &= ~(1U << *match);
    }
    return MW_OK;
}

uint32_t mw_pairing_source(const mw_pairing *pairing, uint32_t destination) {
    uint32_t index = 0;
    for (size_t dim = 0; dim < mw_shape_dims(pairing->source); dim++)
        index = index * mw_shape_size(pairing->source, dim) +
                mw_shape_coordinate(pairing->destination, destination, pairing->dims[dim]);
    return index;
}

uint32_t mw_pairing_destination(const mw_pairing *pairing, uint32_t source) {
    uint32_t coordinates[MW_DIMS_MAX] = {0};
    uint32_t index = 0;
    for (size_t dim = 0; dim < mw_shape_dims(pairing->source); dim++)
        coordinates[pairing->dims[dim]] = mw_shape_coordinate(pairing->source, source, dim);
    for (size_t dim = 0; dim < mw_shape_dims(pairing->destination); dim++)
        index = index * mw_shape_size(pairing->destination, dim) + coordinates[dim];
    return index;
}
