/* What each RPC should do for each role. An RPC needs at least one trial, in trials.c. */
#ifndef MW_TESTS_E2E_TRIALS_H
#define MW_TESTS_E2E_TRIALS_H

#include "tests/e2e/holdings.h"

/* What a request is to be about. */
typedef struct aim {
    holdings *at;
    Pb__Target *by_name, *by_id; /* their mesh */
} aim;

typedef struct trial {
    const char *method;
    uint64_t roles; /* a bit for each that may use it. All others must be denied */

    /* With no type the request is empty. With one, it is also tried over Link if that can carry it.
     */
    const ProtobufCMessageDescriptor *type;
    void (*fill)(void *request, const aim *given);

    /* What such a role gets on its tenant's holdings, and on another's. */
    mw_status own, foreign;
    bool spends;    /* it removes one of the holdings */
    bool endless;   /* its stream does not end by itself */
    bool link_only; /* `method` is the row whose permission it has */
} trial;

/* It ends with a row of zeros. */
extern const trial trials[];

#endif
