#include "api/ops/sharding/placement.h"

#include "api/ops/dtypes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *mw_reduction_name(uint32_t reduction) {
    static const char *const names[] = {
        [MW_SUM] = "sum", [MW_MIN] = "min", [MW_MAX] = "max", [MW_AVG] = "avg", [MW_PROD] = "prod"};
    return reduction < sizeof names / sizeof *names ? names[reduction] : NULL;
}

mw_status mw_wish_shard(mw_wish *wish, size_t along, int64_t dim, mw_error *err) {
    if (dim < -MW_ARRAY_DIMS_MAX || dim >= MW_ARRAY_DIMS_MAX)
        return MW_FAIL(err, MW_WRONG_PLACEMENT, "no tensor has a dimension %" PRId64 " to shard",
                       dim);
    wish->placements.along[along] = MW_SHARD(dim < 0 ? -dim - 1 : dim);
    wish->from_end |= (uint8_t)((dim < 0) << along);
    return MW_OK;
}

mw_status mw_wish_partial(mw_wish *wish, size_t along, int64_t reduction, mw_error *err) {
    if (reduction < 0 || reduction > MW_PROD || !mw_reduction_name((uint32_t)reduction))
        return MW_FAIL(err, MW_WRONG_PLACEMENT, "%" PRId64 " is not a reduction", reduction);
    wish->placements.along[along] = MW_PARTIAL(reduction);
    return MW_OK;
}

static mw_status parse_one(mw_wish *wish, size_t along, const char *word, mw_error *err) {
    char partial[16];
    char *end;
    if (strcmp(word, "replicate") == 0)
        return MW_OK;
    if (strncmp(word, "shard(", 6) == 0) {
        long long dim = strtoll(word + 6, &end, 10);
        if (end > word + 6 && strcmp(end, ")") == 0)
            return mw_wish_shard(wish, along, dim, err);
    }
    for (uint32_t reduction = 0; reduction <= MW_PROD; reduction++) {
        const char *name = mw_reduction_name(reduction);
        if (name && snprintf(partial, sizeof partial, "partial(%s)", name) > 0 &&
            strcmp(word, partial) == 0)
            return mw_wish_partial(wish, along, reduction, err);
    }
    return MW_FAIL(err, MW_WRONG_PLACEMENT,
                   "a placement is shard(DIM), partial(sum, avg, min, max or prod) or replicate");
}

mw_status mw_wish_parse(mw_wish *wish, const mw_shape *mesh, const char *text, mw_error *err) {
    uint32_t given = 0;
    *wish = (mw_wish){0};
    for (const char *next = text && *text ? text : NULL; next;) {
        char item[MW_LABEL_MAX + 32];
        next += strspn(next, " ");
        size_t length = strcspn(next, ",");
        size_t along;
        snprintf(item, sizeof item, "%.*s", (int)(length < sizeof item ? length : sizeof item),
                 next);
        char *word = strchr(item, '=');
        if (!word || length >= sizeof item)
            return MW_FAIL(err, MW_WRONG_PLACEMENT,
                           "placements are written as in \"dp=shard(0),tp=partial(sum)\"");
        *word++ = '\0';
        MW_TRY(mw_shape_find(mesh, item, &along, err));
        if (given >> along & 1)
            return MW_FAIL(err, MW_WRONG_PLACEMENT, "the label \"%s\" is given twice", item);
        given |= 1U << along;
        MW_TRY(parse_one(wish, along, word, err));
        next = next[length] ? next + length + 1 : NULL;
    }
    return MW_OK;
}

mw_status mw_wish_apply(const mw_wish *wish, const mw_layout *whole, mw_placements *placements,
                        mw_error *err) {
    mw_reduction pending = 0;
    *placements = wish->placements;
    for (size_t along = 0; along < MW_DIMS_MAX; along++) {
        mw_placement_code *code = &placements->along[along];
        bool from_end = wish->from_end >> along & 1;
        if (mw_is_shard(*code) && mw_sharded_dim(*code) >= whole->dims)
            return MW_FAIL(err, MW_WRONG_PLACEMENT, "a tensor of %u dimensions cannot be shard(%d)",
                           whole->dims, from_end ? -*code : *code - 1);
        if (from_end)
            *code = MW_SHARD(whole->dims - 1 - mw_sharded_dim(*code));
        if (!mw_is_partial(*code))
            continue;
        mw_reduction own = mw_pending_reduction(*code);
        if (own == MW_AVG && !mw_dtype_in(whole->dtype, MW_FLOATING))
            return MW_FAIL(err, MW_WRONG_DTYPE, "an average must be floating-point");
        own = own == MW_AVG ? MW_SUM : own;
        if (pending && pending != own)
            return MW_FAIL(err, MW_WRONG_PLACEMENT,
                           "a tensor cannot wait for two kinds of reduction");
        pending = own;
    }
    return MW_OK;
}

char *mw_placements_format(mw_placements placements, const mw_shape *mesh,
                           char text[MW_PLACEMENTS_TEXT_MAX]) {
    size_t length = 0;
    *text = '\0';
    for (size_t along = 0; along < mw_shape_dims(mesh); along++) {
        mw_placement_code code = placements.along[along];
        char digit[] = {(char)('0' + mw_sharded_dim(code)), '\0'};
        if (code != MW_REPLICATE)
            length += (size_t)snprintf(
                text + length, MW_PLACEMENTS_TEXT_MAX - length, "%s%s=%s(%s)", length ? "," : "",
                mesh->labels[along], mw_is_shard(code) ? "shard" : "partial",
                mw_is_shard(code) ? digit : mw_reduction_name(mw_pending_reduction(code)));
    }
    return text;
}

uint32_t mw_placements_split(mw_placements placements, const mw_shape *mesh) {
    uint32_t dims = 0;
    for (uint32_t along = 0; along < mesh->region.dims; along++)
        if (mw_is_shard(placements.along[along]) && mesh->region.sizes[along] > 1)
            dims |= 1U << mw_sharded_dim(placements.along[along]);
    return dims;
}

mw_placements mw_placements_reduced(mw_placements placements) {
    for (size_t along = 0; along < MW_DIMS_MAX; along++)
        if (mw_is_partial(placements.along[along]))
            placements.along[along] = MW_REPLICATE;
    return placements;
}

bool mw_placements_differ(mw_placements a, mw_placements b, const mw_shape *mesh) {
    for (uint32_t along = 0; along < mesh->region.dims; along++)
        if (a.along[along] != b.along[along] && mesh->region.sizes[along] > 1)
            return true;
    return false;
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

mw_piece mw_piece_of(const mw_layout *whole, mw_placements placements, const mw_shape *mesh,
                     uint32_t index) {
    mw_piece piece = {.layout = *whole};
    for (uint32_t along = 0; along < mesh->region.dims; along++) {
        if (!mw_is_shard(placements.along[along]))
            continue;
        uint32_t dim = mw_sharded_dim(placements.along[along]);
        int64_t *size = &piece.layout.sizes[dim];
        int64_t chunk = mw_chunk_size(*size, mesh->region.sizes[along]);
        int64_t start = least(chunk * mw_shape_coordinate(mesh, index, along), *size);
        piece.starts[dim] += start;
        *size = least(chunk, *size - start);
    }
    piece.layout = mw_layout_dense(&piece.layout);
    return piece;
}

bool mw_pieces_are_even(const mw_layout *whole, mw_placements placements, const mw_shape *mesh) {
    mw_piece first = mw_piece_of(whole, placements, mesh, 0);
    mw_piece last = mw_piece_of(whole, placements, mesh, mw_shape_count(mesh) - 1);
    return mw_layouts_have_same_sizes(&first.layout, &last.layout);
}

mw_status mw_placements_carry(mw_placements placements, const mw_shape *from, const mw_shape *to,
                              mw_placements *carried, mw_error *err) {
    size_t after[MW_ARRAY_DIMS_MAX] = {0};
    carried->all = 0;
    for (size_t along = 0; along < mw_shape_dims(from); along++) {
        mw_placement_code code = placements.along[along];
        size_t there;
        if (code == MW_REPLICATE)
            continue;
        if (mw_shape_find(to, from->labels[along], &there, NULL) != MW_OK ||
            mw_shape_size(to, there) != mw_shape_size(from, along) ||
            (mw_is_shard(code) && there < after[mw_sharded_dim(code)]))
            return MW_FAIL(err, MW_WRONG_PLACEMENT,
                           "the tensor is not replicated along \"%s\", so the other mesh must have "
                           "that dimension, whole and in its order",
                           from->labels[along]);
        if (mw_is_shard(code))
            after[mw_sharded_dim(code)] = there;
        carried->along[there] = code;
    }
    return MW_OK;
}

/* Each term of a sum has the whole gradient, and each of N that are averaged an Nth of it. */
mw_status mw_placements_of_gradient(mw_placements placements, mw_placements *gradient,
                                    mw_error *err) {
    *gradient = placements;
    for (size_t along = 0; along < MW_DIMS_MAX; along++) {
        mw_placement_code *code = &gradient->along[along];
        if (*code == MW_PARTIAL(MW_SUM))
            *code = MW_REPLICATE;
        else if (*code == MW_PARTIAL(MW_AVG))
            *code = MW_PARTIAL(MW_SUM);
        else if (mw_is_partial(*code))
            return MW_FAIL(err, MW_WRONG_PLACEMENT,
                           "an input that is partial(%s) has no gradient: redistribute it first",
                           mw_reduction_name(mw_pending_reduction(*code)));
    }
    return MW_OK;
}
