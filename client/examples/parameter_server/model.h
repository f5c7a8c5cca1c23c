/* Softmax regression on images of 28 x 28, with a row of weights for each class. The servers share
 * the rows out evenly, in rank order. */
#ifndef PARAMETER_SERVER_MODEL_H
#define PARAMETER_SERVER_MODEL_H

#include <milkweed/actor_client.h>

enum {
    INPUTS = 28 * 28,
    OUTPUTS = 10,
    ROW = INPUTS + 1 /* the last is the bias */
};

extern const mw_class server_class, worker_class;

static inline mw_array rows_of(const float *weights, int64_t count) {
    return (mw_array){MW_FLOAT32, 2, {count, ROW}, weights};
}

static inline mw_status check_rows(const mw_array *rows, int64_t count, mw_error *err) {
    if (rows->dtype != MW_FLOAT32 || rows->dims != 2 || rows->sizes[0] != count ||
        rows->sizes[1] != ROW)
        return MW_FAIL(err, MW_WRONG_SHAPE, "expected float32 rows, %d of %d", (int)count, ROW);
    return MW_OK;
}

#endif
