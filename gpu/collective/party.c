#include "api/shape.h"
#include "gpu/collective/collective.h"

/* Dimensions of one member are left out, and those that run on into each other are merged. */
static void add_dimension(mw_region *ranks, uint32_t size, int32_t stride) {
    if (size == 1)
        return;
    bool runs_on = ranks->dims && ranks->strides[ranks->dims - 1] == (int64_t)stride * size;
    ranks->dims += !runs_on;
    ranks->sizes[ranks->dims - 1] = runs_on ? ranks->sizes[ranks->dims - 1] * size : size;
    ranks->strides[ranks->dims - 1] = stride;
}

mw_party mw_party_over(const mw_shape *mesh, uint32_t index, uint32_t dims) {
    const mw_region *all = &mesh->region;
    mw_party party = {.ranks.offset = all->offset};
    for (uint32_t dim = 0; dim < all->dims; dim++) {
        if (dims >> dim & 1)
            add_dimension(&party.ranks, all->sizes[dim], all->strides[dim]);
        else
            party.ranks.offset +=
                mw_shape_coordinate(mesh, index, dim) * (uint32_t)all->strides[dim];
    }
    return party;
}

uint32_t mw_party_size(const mw_party *party) {
    return mw_region_count(&party->ranks) + party->has_outsider;
}

uint32_t mw_party_rank(const mw_party *party, uint32_t index) {
    return party->has_outsider && !index
               ? party->outsider
               : mw_region_rank(&party->ranks, index - party->has_outsider);
}

const char *mw_collective_name(mw_collective_kind kind) {
    static const char *const names[] = {[MW_ALL_REDUCE] = "all_reduce",
                                        [MW_REDUCE_SCATTER] = "reduce_scatter",
                                        [MW_ALL_GATHER] = "all_gather",
                                        [MW_ALL_TO_ALL] = "all_to_all",
                                        [MW_BROADCAST] = "broadcast"};
    return names[kind];
}
