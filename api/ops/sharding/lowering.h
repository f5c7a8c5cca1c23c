/* Operations on sharded tensors, as operations on one member's pieces and collectives.
 *
 * Only those go on the tape, where the gradient of a collective is that of the sum of all members'
 * outputs. So there the gradient of a replicated tensor is a pending sum, which `grad` reduces at
 * the end, and sharding needs no gradient rules of its own. */
#ifndef MW_API_OPS_SHARDING_LOWERING_H
#define MW_API_OPS_SHARDING_LOWERING_H

#include "api/arena.h"
#include "api/ops/sharding/planner.h"

/* The builder whose symbols are sharded tensors. A per-rank one among them is taken for replicated.
 * Not movable. */
typedef struct mw_lowering {
    mw_builder builder;
    mw_planner *planner;
    bool strict;
    bool writes_by_copying; /* even where the operation could write to its target itself */

    /* What runs the member's operations; or NULL, to find only the results' layouts and placements.
     */
    mw_builder *own;
    uint32_t index;

    /* While a random operation runs: its result's sizes, and where in the whole each element is. */
    mw_layout window;
    bool drawing;

    mw_arena arena;
} mw_lowering;

void mw_lowering_init(mw_lowering *self, mw_planner *planner, const mw_shape *mesh, bool strict,
                      mw_builder *own, uint32_t index);

/* Frees the symbols that it has given. */
void mw_lowering_clear(mw_lowering *self);

/* Whether the arguments need lowering. */
bool mw_op_is_sharded(const mw_op_args *args);

/* Checks that a use does not mix sharded and per-rank tensors, or write to one that it must not. */
MW_CHECK mw_status mw_op_check_mixture(const mw_op_args *args, bool implicit_replication,
                                       mw_error *err);

/* Applies an operation that has passed mw_op_check, and fills its results. One that is a view has
 * its `base`. `wish`, if there is one, gives their placements. */
MW_CHECK mw_status mw_lowering_apply(mw_lowering *self, const mw_op_args *args, const mw_wish *wish,
                                     mw_error *err);

/* For rules, whose builder is a lowering: `x` with no reduction pending. */
mw_symbol *mw_emit_reduced(mw_builder *b, mw_symbol *x);

/* For this folder and the engine. */

static inline mw_symbol *mw_own_piece(mw_symbol *x) {
    return x && x->is_sharded ? x->piece : x;
}

/* Gives a sharded tensor's symbol. */
MW_CHECK mw_status mw_lowering_wrap(mw_lowering *self, const mw_layout *whole,
                                    mw_placements placements, mw_symbol *piece, mw_symbol **made,
                                    mw_error *err);

/* The member's piece of `x` under other placements, which may be the one that it has. NULL where
 * nothing is run. Check the builder's status. */
mw_symbol *mw_lowering_move(mw_lowering *self, mw_symbol *x, mw_placements to);

/* Replaces `*x` by a contiguous copy with those placements, unless it has them. */
MW_CHECK mw_status mw_lowering_place(mw_lowering *self, mw_symbol **x, mw_placements to,
                                     mw_error *err);

#endif
