/* What a member says as it joins a collective, and how such statements merge into a verdict. A
 * small tensor rides along, so that its all-reduce is over as soon as the members agree. */
#ifndef MW_GPU_COLLECTIVE_BALLOT_H
#define MW_GPU_COLLECTIVE_BALLOT_H

#include "gpu/collective/collective.h"

#define MW_BALLOT_BODY_MAX ((size_t)16 << 10)

/* It has no padding, and unused sizes are 0, so it is compared as bytes. */
typedef struct mw_signature {
    uint64_t number;
    uint64_t name;
    uint32_t root;
    uint32_t unused;
    uint16_t kind;
    uint16_t reduction;
    uint16_t dtype;
    uint16_t dims;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
} mw_signature;

typedef struct mw_ballot {
    mw_signature signature;
    uint32_t rank;    /* whose signature it is */
    uint32_t outcome; /* an mw_outcome: done so far, poisoned or failed */
    uint32_t code;
    uint32_t size; /* of the body: the error's message, or else the elements, or nothing */
    _Alignas(16) uint8_t body[MW_BALLOT_BODY_MAX];
} mw_ballot;

/* The elements ride along if `carry` is set. They must then fit. */
void mw_ballot_init(mw_ballot *ballot, const mw_collective *collective, uint64_t number,
                    uint32_t rank, bool carry);

/* The part of a ballot that is in use, and the ballot in such bytes: NULL if they are not one. */
mw_bytes mw_ballot_bytes(const mw_ballot *ballot);
const mw_ballot *mw_ballot_from_bytes(mw_bytes bytes);

/* Merges a later rank's ballot into `verdict`. The first error stands. */
void mw_ballot_merge(mw_ballot *verdict, const mw_ballot *next, const mw_shape *shape);

/* Gives the verdict's error, or copies the elements that it carries to `output`. */
mw_outcome mw_ballot_read(const mw_ballot *verdict, void *output, mw_error *err);

#endif
