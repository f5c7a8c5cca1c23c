#include "client/tensor/vigil.h"

/* Most waits are over before the first question. One that a stuck rank leaves open is asked anew,
 * since the others may have answered it before they knew. */
#define QUIET_SECONDS 0.25
#define LOOK_SECONDS 0.05

enum {
    LOOKS_A_QUESTION = 20
};

/* Gives the first member's error among the replies that have come. */
static mw_status read_replies(mw_future *question, mw_error *err) {
    for (;;) {
        const mw_value *reply;
        uint32_t rank;
        mw_error cause;
        mw_status status = mw_future_next(question, 0, &rank, &reply, &cause);
        if (rank == MW_NO_RANK)
            return MW_OK;
        /* One that is stopping refuses the question, but still answers the call. */
        if (status != MW_OK && status != MW_STOPPED)
            return MW_FAIL(err, status, "%s", cause.message);
    }
}

static bool ends_within(mw_future *call, double seconds) {
    return mw_future_wait(call, seconds, NULL) != MW_TIMEOUT || mw_future_done(call);
}

static mw_status ask(const mw_mesh *engines, mw_future *call, mw_error *err) {
    mw_future *question = mw_call_stream(engines, "check", NULL);
    mw_status status = MW_OK;
    for (int looks = 0;
         status == MW_OK && looks < LOOKS_A_QUESTION && !ends_within(call, LOOK_SECONDS); looks++)
        status = read_replies(question, err);
    mw_future_cancel(question);
    mw_future_destroy(question);
    return status;
}

mw_status mw_vigil_wait(const mw_mesh *engines, mw_future *call, mw_error *err) {
    for (bool ended = ends_within(call, QUIET_SECONDS); !ended; ended = mw_future_done(call)) {
        mw_status status = ask(engines, call, err);
        if (status != MW_OK) {
            mw_future_cancel(call);
            return status;
        }
    }
    return mw_future_wait(call, MW_FOREVER, err);
}

mw_status mw_vigil_await(const mw_mesh *engines, mw_future *call, mw_error *err) {
    mw_status status = mw_vigil_wait(engines, call, err);
    mw_future_destroy(call);
    return status;
}
