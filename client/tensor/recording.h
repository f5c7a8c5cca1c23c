/* A recording as the controller knows it, under the controller's lock. */
#ifndef MW_CLIENT_TENSOR_RECORDING_H
#define MW_CLIENT_TENSOR_RECORDING_H

#include "client/tensor/scope.h"

struct mw_recording {
    atomic_uint references; /* the user's, and its scopes' */
    mw_engines *engines;
    uint32_t stream;
    uint64_t number;
    bool ended;
    bool moves_generator;
    mw_error failure;              /* the first that one of its scopes has met; or else MW_OK */
    mw_vector encoded;             /* a Define, until it has been sent */
    mw_vector parameters, outputs; /* of mw_symbol */
};

MW_CHECK mw_status mw_recording_add(mw_recording *recording, Pb__Instruction *instruction,
                                    mw_error *err);

#endif
