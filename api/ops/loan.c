#include "api/ops/loan.h"

#include "api/status.h"

#include <stdlib.h>

mw_status mw_loan_check(const mw_lending *lending, const mw_loan *loan, bool write, mw_error *err) {
    if (loan && loan->ended)
        return MW_FAIL(err, MW_TENSOR_DROPPED, "is a view of a borrow that has ended");
    if (loan && write && !loan->writable)
        return MW_FAIL(err, MW_BORROWED, "is a shared borrow, which cannot be written");
    if (!loan && lending->to_writer)
        return MW_FAIL(err, MW_BORROWED, "is borrowed mutably: drop the borrow first");
    if (!loan && write && lending->readers)
        return MW_FAIL(err, MW_BORROWED,
                       "is borrowed, and cannot be written: drop the borrow first");
    return MW_OK;
}

mw_status mw_loan_begin(mw_lending *lending, const mw_loan *held, bool writable, mw_loan **loan,
                        mw_error *err) {
    if (held)
        return MW_FAIL(err, MW_BORROWED, "is a borrow itself: borrow what it came from");
    MW_TRY(mw_loan_check(lending, NULL, writable, err));
    if (!(*loan = malloc(sizeof **loan)))
        return MW_FAIL_MEMORY(err);
    **loan = (mw_loan){1, writable, false};
    lending->to_writer = writable;
    lending->readers += !writable;
    return MW_OK;
}

void mw_loan_end(mw_lending *lending, mw_loan *loan) {
    if (loan->ended)
        return;
    loan->ended = true;
    lending->to_writer = false;
    lending->readers -= !loan->writable;
}

mw_loan *mw_loan_retain(mw_loan *loan) {
    if (loan)
        loan->references++;
    return loan;
}

void mw_loan_release(mw_loan *loan) {
    if (loan && !--loan->references)
        free(loan);
}

mw_status mw_stream_check(uint32_t own, uint32_t wanted, mw_error *err) {
    if (own == wanted)
        return MW_OK;
    return MW_FAIL(err, MW_WRONG_STREAM,
                   "is on stream %u, and the operation on stream %u: borrow it", own, wanted);
}
