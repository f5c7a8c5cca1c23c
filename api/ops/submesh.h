/* The views of a mesh of engines that tensors live on: shapes whose regions have that mesh's ranks.
 */
#ifndef MW_API_OPS_SUBMESH_H
#define MW_API_OPS_SUBMESH_H

#include "api/ops/op.h"

#include <milkweed/v1/tensor.pb-c.h>

/* A View that points into its shape and into itself. */
typedef struct mw_pb_view {
    Pb__View view;
    Pb__Region region;
    char *labels[MW_DIMS_MAX];
} mw_pb_view;

Pb__View *mw_view_to_pb(const mw_shape *view, mw_pb_view *room);
MW_CHECK mw_status mw_view_from_pb(const Pb__View *pb, uint32_t ranks, mw_shape *view,
                                   mw_error *err);

/* A Sharding that points into itself. */
typedef struct mw_pb_sharding {
    Pb__Sharding sharding;
    Pb__DimensionPlacement placements[MW_DIMS_MAX];
    Pb__DimensionPlacement *pointers[MW_DIMS_MAX];
} mw_pb_sharding;

Pb__Sharding *mw_wish_to_pb(const mw_wish *wish, mw_pb_sharding *room);
MW_CHECK mw_status mw_wish_from_pb(const Pb__Sharding *pb, const mw_shape *mesh, mw_wish *wish,
                                   mw_error *err);

/* NULL for a per-rank tensor. */
Pb__Sharding *mw_sharding_to_pb(const mw_symbol *tensor, mw_pb_sharding *room);

/* Gives a tensor that has its layout the placements of `pb`, unless that is NULL. */
MW_CHECK mw_status mw_sharding_from_pb(const Pb__Sharding *pb, const mw_shape *mesh,
                                       mw_symbol *tensor, mw_error *err);

/* Whether a tensor has the dtype, sizes and placements of another. The message starts with "is". */
MW_CHECK mw_status mw_symbol_check_like(const mw_symbol *given, const mw_symbol *wanted,
                                        const mw_shape *mesh, mw_error *err);

/* A hash of its labels and ranks, by which two are taken for the same. */
uint64_t mw_view_key(const mw_shape *view);

/* Gives the index of the member that has `rank`, if there is one. */
bool mw_view_find(const mw_shape *view, uint32_t rank, uint32_t *index);

/* How to_mesh pairs the members of two views. */
typedef struct mw_pairing {
    const mw_shape *source, *destination;
    size_t dims[MW_DIMS_MAX]; /* the destination's, for each of the source's */
    uint32_t extra;           /* a bit for each of the destination's that the source lacks */
} mw_pairing;

MW_CHECK mw_status mw_pairing_init(mw_pairing *pairing, const mw_shape *source,
                                   const mw_shape *destination, mw_error *err);

/* From a member's index to that of its source, or of its first destination. */
uint32_t mw_pairing_source(const mw_pairing *pairing, uint32_t destination);
uint32_t mw_pairing_destination(const mw_pairing *pairing, uint32_t source);

#endif
