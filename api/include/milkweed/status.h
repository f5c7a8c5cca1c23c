/* Status codes and errors. */
#ifndef MILKWEED_STATUS_H
#define MILKWEED_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

#define MW_API __attribute__((visibility("default")))
#define MW_CHECK __attribute__((warn_unused_result))

/* The numbers are those of milkweed.v1.Code, which describes each, and never change. */
typedef enum mw_status {
    MW_OK = 0,
    MW_INVALID_ARGUMENT = 1,
    MW_NOT_FOUND = 2,
    MW_ALREADY_EXISTS = 3,
    MW_UNAUTHENTICATED = 4,
    MW_PERMISSION_DENIED = 5,
    MW_UNAVAILABLE = 6,
    MW_TIMEOUT = 7,
    MW_CANCELLED = 8,
    MW_TOO_LARGE = 9,
    MW_MAILBOX_FULL = 10,
    MW_NO_CAPACITY = 11,
    MW_NO_MEMORY = 12,
    MW_PROTOCOL_ERROR = 13,
    MW_UNSUPPORTED = 14,
    MW_IO_ERROR = 15,
    MW_INTERNAL = 16,
    MW_BAD_MODULE = 17,
    MW_HANDLER_ERROR = 18,
    MW_ACTOR_FAILED = 19,
    MW_STOPPED = 20,
    MW_CRASHED = 21,
    MW_EXITED = 22,
    MW_KILLED = 23,
    MW_HOST_LOST = 24,
    MW_DEVICE_FAULT = 25,
    MW_WRONG_MESH = 26,
    MW_WRONG_SHAPE = 27,
    MW_WRONG_DTYPE = 28,
    MW_TENSOR_DROPPED = 29,
    MW_COLLECTIVE_FAILED = 30,
    MW_STALE = 31,
    MW_DEADLOCK = 32,
    MW_UNANSWERED = 33,
    MW_WRONG_STREAM = 34,
    MW_BORROWED = 35,
    MW_WRONG_PLACEMENT = 36,
    MW_OUTCOME_UNKNOWN = 37,
    MW_OVER_QUOTA = 38,
} mw_status;

/* The details of a failure. A function that takes one writes to it only when it fails, and accepts
 * NULL. It needs no initialising and no freeing. */
typedef struct mw_error {
    mw_status code;
    char message[1020]; /* UTF-8 */
} mw_error;

/* The code in lower case, as in "not_found". */
MW_API const char *mw_status_name(mw_status status);

/* Fills `err`. The arguments may point into it, so a cause can be wrapped in its context. */
MW_API void mw_error_set(mw_error *err, mw_status code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills `err` and gives `code`, which is evaluated twice: return MW_FAIL(err, code, "...", ...); */
#define MW_FAIL(err, code, ...) (mw_error_set((err), (code), __VA_ARGS__), (code))

/* Returns from the calling function if `expression` fails. */
#define MW_TRY(expression)                                                                         \
    do {                                                                                           \
        mw_status mw_try_status = (expression);                                                    \
        if (mw_try_status != MW_OK)                                                                \
            return mw_try_status;                                                                  \
    } while (0)

#ifdef __cplusplus
}
#endif
#endif
