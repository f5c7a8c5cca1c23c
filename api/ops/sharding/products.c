/* The rules of products and windows. Where the inner dimension is cut, just one member adds the
 * bias. */
#include "api/ops/rows/rows.h"

#define SUMMED MW_PARTIAL(MW_SUM)

static uint32_t batch_dims(const mw_offer *offer) {
    return (1U << (offer->result->dims - 2)) - 1;
}

static void offer_bilinear(mw_offer *offer) {
    mw_offer_linear(offer, FIRST | THIRD);
    mw_offer_linear(offer, SECOND | THIRD);
}

void mw_shard_product(mw_offer *offer) {
    const mw_op_args *args = offer->args;
    uint32_t last = offer->result->dims - 1;
    if (DIMS(ARG(0)) < 2 || DIMS(ARG(1)) < 2) {
        offer->instead = args->op->decompose;
        return;
    }
    mw_offer_broadcast(offer, batch_dims(offer));
    mw_offer_add(offer, (mw_division){{MW_SHARD(DIMS(ARG(0)) - 2), MW_REPLICATE,
                                       mw_offer_aligned(offer, 2, last - 1)},
                                      .result = MW_SHARD(last - 1)});
    mw_offer_add(offer, (mw_division){{MW_REPLICATE, MW_SHARD(DIMS(ARG(1)) - 1),
                                       mw_offer_aligned(offer, 2, last)},
                                      .result = MW_SHARD(last)});
    mw_offer_add(offer,
                 (mw_division){{MW_SHARD(DIMS(ARG(0)) - 1), MW_SHARD(DIMS(ARG(1)) - 2), SUMMED},
                               .result = SUMMED});
    offer_bilinear(offer);
}

void mw_shard_linear_layer(mw_offer *offer) {
    uint32_t last = offer->result->dims - 1;
    for (uint32_t dim = 0; dim < last; dim++)
        mw_offer_add(offer,
                     (mw_division){{MW_SHARD(dim), MW_REPLICATE, mw_offer_aligned(offer, 2, dim)},
                                   .result = MW_SHARD(dim)});
    mw_offer_add(offer, (mw_division){{MW_REPLICATE, MW_SHARD(0), mw_offer_aligned(offer, 2, last)},
                                      .result = MW_SHARD(last)});
    mw_offer_add(offer, (mw_division){{MW_SHARD(last), MW_SHARD(1), SUMMED}, .result = SUMMED});
    offer_bilinear(offer);
}

/* Dropout's numbers go by the places of the scores, which only the decomposition has. */
void mw_shard_attention(mw_offer *offer) {
    const mw_op_args *args = offer->args;
    uint32_t rows = offer->result->dims - 2;
    offer->instead = mw_op_draws(args) ? args->op->decompose : NULL;
    mw_offer_broadcast(offer, batch_dims(offer));
    if (!args->ints[0])
        mw_offer_add(
            offer,
            (mw_division){{MW_SHARD(DIMS(ARG(0)) - 2), [3] = mw_offer_aligned(offer, 3, rows)},
                          .result = MW_SHARD(rows)});
}

static void offer_batch(mw_offer *offer, bool batched) {
    if (batched)
        mw_offer_add(offer, (mw_division){{MW_SHARD(0)}, .result = MW_SHARD(0)});
}

void mw_shard_conv2d(mw_offer *offer) {
    const mw_op_args *args = offer->args;
    mw_placement_code channels = MW_SHARD(DIMS(ARG(0)) - 3);
    offer_batch(offer, DIMS(ARG(0)) == 4);
    offer_bilinear(offer);
    if (args->ints[6] != 1)
        return;
    mw_offer_add(offer, (mw_division){{MW_REPLICATE, MW_SHARD(0), MW_SHARD(0)},
                                      channels,
                                      .needs_filled = SIZE(ARG(1), 0)});
    mw_offer_add(
        offer,
        (mw_division){{channels, MW_SHARD(1), SUMMED}, SUMMED, .needs_filled = SIZE(ARG(1), 1)});
}

void mw_shard_images(mw_offer *offer) {
    offer_batch(offer, DIMS(offer->args->inputs[0]) == 4 || offer->result->dims == 4);
    mw_offer_linear(offer, FIRST);
}

void mw_shard_pool(mw_offer *offer) {
    uint32_t channels = offer->result->dims - 3;
    offer_batch(offer, channels);
    mw_offer_add(offer, (mw_division){{MW_SHARD(channels)},
                                      MW_SHARD(channels),
                                      .needs_filled = offer->result->sizes[channels]});
}
