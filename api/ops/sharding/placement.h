/* How a sharded tensor lies on its mesh. */
#ifndef MW_API_OPS_SHARDING_PLACEMENT_H
#define MW_API_OPS_SHARDING_PLACEMENT_H

#include "api/ops/layout.h"
#include "api/shape.h"

#include <milkweed/reduction.h>

/* Along one of the mesh's dimensions. */
typedef int8_t mw_placement_code;

#define MW_REPLICATE ((mw_placement_code)0)
#define MW_SHARD(dim) ((mw_placement_code)(1 + (dim)))
#define MW_PARTIAL(reduction) ((mw_placement_code)(-(int)(reduction)))

static inline bool mw_is_shard(mw_placement_code code) {
    return code > 0;
}

static inline bool mw_is_partial(mw_placement_code code) {
    return code < 0;
}

static inline uint32_t mw_sharded_dim(mw_placement_code code) {
    return (uint32_t)(code - 1);
}

static inline mw_reduction mw_pending_reduction(mw_placement_code code) {
    return (mw_reduction)-code;
}

/* Zeroed, it replicates. Where several of the mesh's dimensions shard one of the tensor's, each
 * cuts the pieces that the earlier ones have left. Pending reductions are all of one kind, or sums
 * and averages, so their order does not matter. */
typedef union mw_placements {
    mw_placement_code along[MW_DIMS_MAX];
    uint64_t all;
} mw_placements;

/* Placements as they were asked for, before the tensor's dimensions are known. */
typedef struct mw_wish {
    mw_placements placements;
    uint8_t from_end; /* a bit for each whose dimension counts back from the last */
} mw_wish;

/* Sets one to Shard(dim), where `dim` may be negative, or to Partial(reduction). */
MW_CHECK mw_status mw_wish_shard(mw_wish *wish, size_t along, int64_t dim, mw_error *err);
MW_CHECK mw_status mw_wish_partial(mw_wish *wish, size_t along, int64_t reduction, mw_error *err);

/* Reads, say, "dp=shard(0),tp=partial(sum)". */
MW_CHECK mw_status mw_wish_parse(mw_wish *wish, const mw_shape *mesh, const char *text,
                                 mw_error *err);

/* Checks that a tensor can have them. */
MW_CHECK mw_status mw_wish_apply(const mw_wish *wish, const mw_layout *whole,
                                 mw_placements *placements, mw_error *err);

#define MW_PLACEMENTS_TEXT_MAX 400

/* Leaves out those that replicate, and returns `text`. */
char *mw_placements_format(mw_placements placements, const mw_shape *mesh,
                           char text[MW_PLACEMENTS_TEXT_MAX]);

/* NULL for a number that is no reduction. */
const char *mw_reduction_name(uint32_t reduction);

/* A bit for each of the tensor's dimensions that is cut into more than one piece. */
uint32_t mw_placements_split(mw_placements placements, const mw_shape *mesh);

/* The same with no reduction pending. */
mw_placements mw_placements_reduced(mw_placements placements);

/* Whether they differ along a dimension that has more than one member. */
bool mw_placements_differ(mw_placements a, mw_placements b, const mw_shape *mesh);

/* The largest piece when that many members share `size`. */
static inline int64_t mw_chunk_size(int64_t size, int64_t members) {
    return (size + members - 1) / members;
}

/* A member's part of a tensor. */
typedef struct mw_piece {
    mw_layout layout; /* dense */
    int64_t starts[MW_ARRAY_DIMS_MAX];
} mw_piece;

mw_piece mw_piece_of(const mw_layout *whole, mw_placements placements, const mw_shape *mesh,
                     uint32_t index);

/* Whether all members' pieces have the same sizes. */
bool mw_pieces_are_even(const mw_layout *whole, mw_placements placements, const mw_shape *mesh);

/* The placements on `to` of a tensor whose pieces come from the members of `from` that have the
 * same coordinates. Fails unless `to` has each dimension that does not replicate, with its size and
 * in its order. */
MW_CHECK mw_status mw_placements_carry(mw_placements placements, const mw_shape *from,
                                       const mw_shape *to, mw_placements *carried, mw_error *err);

/* Those of a tensor's gradient. Fails if it can have none. */
MW_CHECK mw_status mw_placements_of_gradient(mw_placements placements, mw_placements *gradient,
                                             mw_error *err);

#endif
