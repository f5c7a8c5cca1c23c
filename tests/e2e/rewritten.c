/* A module of functions alone, one of which has the name of another module's. */
#include <milkweed/function.h>

static mw_status scale(mw_invocation *call, mw_error *err) {
    const float *x;
    float *y;
    int64_t count;
    double factor;
    MW_TRY(mw_invocation_read(call, err, "f", &factor));
    MW_TRY(mw_invocation_read_input(call, 0, MW_FLOAT32, &x, &count, err));
    MW_TRY(mw_invocation_write_result(call, 0, MW_FLOAT32, &y, count, err));
    for (int64_t i = 0; i < count; i++)
        y[i] = -(float)factor * x[i];
    return MW_OK;
}

static mw_status address(mw_invocation *call, mw_error *err) {
    return mw_invocation_reply(call, err, "I",
                               (int64_t)(intptr_t)mw_invocation_get_input(call, 0)->data);
}

MW_FUNCTIONS(MW_FUNCTION(scale), MW_FUNCTION(address));
