#include "gpu/collective/ballot.h"

#include "api/ops/op.h"
#include "api/status.h"
#include "gpu/collective/combine.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define HEAD_SIZE offsetof(mw_ballot, body)
#define DESCRIPTION_MAX (MW_SHAPE_TEXT_MAX + MW_LAYOUT_TEXT_MAX + 128)

static void set_error(mw_ballot *ballot, mw_outcome outcome, const mw_error *error) {
    ballot->outcome = outcome;
    ballot->code = error->code;
    ballot->size = (uint32_t)strlen(error->message);
    memcpy(ballot->body, error->message, ballot->size);
}

void mw_ballot_init(mw_ballot *ballot, const mw_collective *collective, uint64_t number,
                    uint32_t rank, bool carry) {
    memset(ballot, 0, HEAD_SIZE);
    ballot->rank = rank;
    ballot->signature.number = number;
    if (collective->poison) {
        set_error(ballot, MW_OUTCOME_POISONED, collective->poison);
        return;
    }
    const mw_layout *layout = collective->layout;
    ballot->signature.name = collective->name;
    ballot->signature.root = collective->root;
    ballot->signature.kind = (uint16_t)collective->kind;
    ballot->signature.reduction = (uint16_t)collective->reduction;
    ballot->signature.dtype = (uint16_t)layout->dtype;
    ballot->signature.dims = (uint16_t)layout->dims;
    memcpy(ballot->signature.sizes, layout->sizes, layout->dims * sizeof *layout->sizes);
    ballot->size = carry ? (uint32_t)mw_layout_bytes(layout) : 0;
    if (ballot->size)
        memcpy(ballot->body, collective->input, ballot->size);
}

mw_bytes mw_ballot_bytes(const mw_ballot *ballot) {
    return (mw_bytes){(const uint8_t *)ballot, HEAD_SIZE + ballot->size};
}

const mw_ballot *mw_ballot_from_bytes(mw_bytes bytes) {
    const mw_ballot *ballot = (const mw_ballot *)bytes.data;
    bool whole = bytes.size >= HEAD_SIZE && bytes.size <= sizeof *ballot &&
                 ballot->size == bytes.size - HEAD_SIZE;
    return whole ? ballot : NULL;
}

static const char *describe(const mw_ballot *ballot, const mw_shape *shape,
                            char text[DESCRIPTION_MAX]) {
    const mw_signature *signature = &ballot->signature;
    mw_layout layout = {.dtype = (mw_dtype)signature->dtype, .dims = signature->dims};
    memcpy(layout.sizes, signature->sizes, sizeof layout.sizes);
    char point[MW_SHAPE_TEXT_MAX];
    char operand[MW_LAYOUT_TEXT_MAX];
    static const char *const kinds[] = {"",           "scattered ", "all-gather",
                                        "all-to-all", "broadcast",  "?"};
    const char *reduction = mw_reduction_name(signature->reduction);
    unsigned kind = signature->kind <= MW_BROADCAST ? signature->kind : MW_BROADCAST + 1;
    snprintf(text, DESCRIPTION_MAX, "rank %u (%s) has the %s%s of %s for tensor %" PRIu64,
             ballot->rank, mw_shape_format_point(shape, ballot->rank, point), kinds[kind],
             kind <= MW_REDUCE_SCATTER && reduction ? reduction : "",
             mw_layout_format(&layout, operand), signature->name & MW_TENSOR_ID_MAX);
    return text;
}

static void disagree(mw_ballot *verdict, const mw_ballot *next, const mw_shape *shape) {
    char texts[2][DESCRIPTION_MAX];
    mw_error error;
    mw_error_set(&error, MW_COLLECTIVE_FAILED,
                 "the ranks disagree about collective %" PRIu64 ": %s, but %s",
                 verdict->signature.number, describe(verdict, shape, texts[0]),
                 describe(next, shape, texts[1]));
    set_error(verdict, MW_OUTCOME_FAILED, &error);
}

void mw_ballot_merge(mw_ballot *verdict, const mw_ballot *next, const mw_shape *shape) {
    const mw_signature *signature = &verdict->signature;
    if (verdict->outcome != MW_OUTCOME_DONE)
        return;
    if (next->outcome != MW_OUTCOME_DONE)
        memcpy(verdict, next, mw_ballot_bytes(next).size);
    else if (memcmp(signature, &next->signature, sizeof *signature) != 0 ||
             verdict->size != next->size)
        disagree(verdict, next, shape);
    else if (verdict->size)
        mw_combine((mw_dtype)signature->dtype, (mw_reduction)signature->reduction, verdict->body,
                   verdict->body, next->body, verdict->size);
}

mw_outcome mw_ballot_read(const mw_ballot *verdict, void *output, mw_error *err) {
    if (verdict->outcome == MW_OUTCOME_DONE) {
        if (verdict->size)
            memcpy(output, verdict->body, verdict->size);
        return MW_OUTCOME_DONE;
    }
    mw_error_set(err, mw_status_from_wire(verdict->code), "%.*s", (int)verdict->size,
                 (const char *)verdict->body);
    return verdict->outcome == MW_OUTCOME_POISONED ? MW_OUTCOME_POISONED : MW_OUTCOME_FAILED;
}
