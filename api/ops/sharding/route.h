/* The way from some placements to others, one of the mesh's dimensions at a time. */
#ifndef MW_API_OPS_SHARDING_ROUTE_H
#define MW_API_OPS_SHARDING_ROUTE_H

#include "api/ops/builder.h"

typedef struct mw_leg {
    uint32_t along;
    mw_placement_code from, to;
} mw_leg;

/* False when they have arrived. */
bool mw_route_next(mw_placements now, mw_placements goal, const mw_shape *mesh, mw_leg *leg);

/* The collective that a leg is, or NULL if each member can go it alone. */
const char *mw_leg_collective(mw_leg leg, const mw_shape *mesh);

/* Emits the whole route for one member's piece, and gives that itself if there is nothing to do.
 * Every member emits the same collectives, and the result depends on `piece` on each. */
mw_symbol *mw_emit_route(mw_builder *b, uint32_t index, mw_symbol *piece, const mw_layout *whole,
                         mw_placements from, mw_placements to);

/* Grows a tensor to that size along `dim`, with `filler` at the end. */
mw_symbol *mw_emit_padded(mw_builder *b, mw_symbol *x, uint32_t dim, int64_t size,
                          mw_symbol *filler);

#endif
