/* The rules of borrowing, which the SDK applies at the call and the engine again. */
#ifndef MW_API_OPS_LOAN_H
#define MW_API_OPS_LOAN_H

#include <milkweed/status.h>
#include <stdbool.h>
#include <stdint.h>

/* Streams are numbered from 0. An engine has one more, on which `grad` reduces. */
#define MW_STREAMS 15

/* What a storage has lent. A zeroed one has lent nothing. */
typedef struct mw_lending {
    uint32_t readers;
    bool to_writer;
} mw_lending;

/* One borrow, which the borrowed tensor shares with its views. */
typedef struct mw_loan {
    uint64_t references;
    bool writable, ended;
} mw_loan;

/* Whether a tensor of that storage may be read, or written. `loan` is NULL for the lender's. */
MW_CHECK mw_status mw_loan_check(const mw_lending *lending, const mw_loan *loan, bool write,
                                 mw_error *err);

/* Lends a tensor, whose own loan is `held`. The new one has one reference. */
MW_CHECK mw_status mw_loan_begin(mw_lending *lending, const mw_loan *held, bool writable,
                                 mw_loan **loan, mw_error *err);
void mw_loan_end(mw_lending *lending, mw_loan *loan);

/* These accept NULL. */
mw_loan *mw_loan_retain(mw_loan *loan);
void mw_loan_release(mw_loan *loan);

MW_CHECK mw_status mw_stream_check(uint32_t own, uint32_t wanted, mw_error *err);

#endif
