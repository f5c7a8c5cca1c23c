/* Users' functions, for the checks of any backend: they reach elements only by the call's copies
 * and collectives. This is also part of a module that a cluster's test uploads. */
#include <milkweed/function.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    ELEMENTS_MAX = 64
};

static mw_status load(mw_invocation *call, const float *from, int64_t count, float *to,
                      mw_error *err) {
    if (count > ELEMENTS_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "too many elements");
    return mw_invocation_copy_to_host(call, to, from, (size_t)count * sizeof *to, err);
}

static mw_status multiply(mw_invocation *call, const float *x, float *y, int64_t count,
                          mw_error *err) {
    float own[ELEMENTS_MAX];
    double factor;
    MW_TRY(mw_invocation_read(call, err, "f", &factor));
    MW_TRY(load(call, x, count, own, err));
    for (int64_t i = 0; i < count; i++) {
        if (own[i] < 0)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%g is negative", own[i]);
        own[i] *= (float)factor;
    }
    return mw_invocation_copy_from_host(call, y, own, (size_t)count * sizeof *y, err);
}

static mw_status scale(mw_invocation *call, mw_error *err) {
    const float *x;
    float *y;
    int64_t count;
    MW_TRY(mw_invocation_read_input(call, 0, MW_FLOAT32, &x, &count, err));
    MW_TRY(mw_invocation_write_result(call, 0, MW_FLOAT32, &y, count, err));
    return multiply(call, x, y, count, err);
}

static mw_status scale_(mw_invocation *call, mw_error *err) {
    float *x;
    int64_t count;
    MW_TRY(mw_invocation_update_input(call, 0, MW_FLOAT32, &x, &count, err));
    return multiply(call, x, x, count, err);
}

static mw_status place(mw_invocation *call, mw_error *err) {
    int64_t rank = mw_invocation_rank(call);
    int64_t size = mw_shape_count(mw_invocation_get_shape(call));
    return mw_invocation_fill_results(call, err, "[T, T]", &(mw_array){MW_INT64, .data = &rank},
                                      &(mw_array){MW_INT64, 1, {1}, &size});
}

static mw_status layout(mw_invocation *call, mw_error *err) {
    const mw_dl_tensor *x = mw_invocation_get_input(call, 0);
    if (!x || x->dims != 2)
        return MW_FAIL(err, MW_WRONG_SHAPE, "it takes a matrix");
    return mw_invocation_reply(call, err, "{rank: i, strides: [I, I], dtype: i, device: i}",
                               (int)mw_invocation_rank(call), x->strides[0], x->strides[1],
                               (int)mw_dl_tensor_dtype(x), x->device.type);
}

static mw_status idle(mw_invocation *call, mw_error *err) {
    (void)call;
    (void)err;
    return MW_OK;
}

static atomic_int tallies;

static void destroy_tally(void *tally) {
    atomic_fetch_sub(&tallies, 1);
    free(tally);
}

static const mw_object_type tally_type = {"tally", destroy_tally};

static mw_status open_tally(mw_invocation *call, mw_error *err) {
    int64_t *tally = calloc(1, sizeof *tally);
    if (!tally)
        return MW_FAIL(err, MW_NO_MEMORY, "out of memory");
    atomic_fetch_add(&tallies, 1);
    return mw_invocation_give_object(call, 0, &tally_type, tally, err);
}

/* Any further inputs are there only to be poisoned. */
static mw_status count(mw_invocation *call, mw_error *err) {
    int64_t *tally;
    MW_TRY(mw_invocation_get_object(call, 0, &tally_type, &tally, err));
    ++*tally;
    return mw_invocation_fill_results(call, err, "T", &(mw_array){MW_INT64, .data = tally});
}

static mw_status count_tallies(mw_invocation *call, mw_error *err) {
    return mw_invocation_reply(call, err, "i", atomic_load(&tallies));
}

/* Sums over the members `rounds` times. The member `quitter` returns `code` before round `at`. */
static mw_status sum_often(mw_invocation *call, mw_error *err) {
    const float *x;
    float *y;
    int64_t n;
    int rounds, quitter = -1, at = 0, code = MW_OK;
    const char *over = NULL;
    MW_TRY(mw_invocation_read(call, err, "{rounds: i, quitter?: i, at?: i, code?: i, over?: s}",
                              &rounds, &quitter, &at, &code, &over));
    MW_TRY(mw_invocation_read_input(call, 0, MW_FLOAT32, &x, &n, err));
    MW_TRY(mw_invocation_write_result(call, 0, MW_FLOAT32, &y, n, err));
    for (int round = 0; round <= rounds; round++) {
        if (round == at && (int)mw_invocation_rank(call) == quitter)
            return MW_FAIL(err, (mw_status)code, "it gives up");
        /* It goes on whatever happens, as careless code would. */
        mw_status ignored = round == rounds
                                ? MW_OK
                                : mw_communicate(call, err, MW_ALL_REDUCE, round ? y : x, y,
                                                 MW_FLOAT32, n, .reduction = MW_SUM, .over = over);
        if (ignored == MW_INVALID_ARGUMENT && !round)
            return ignored;
    }
    return MW_OK;
}

/* Its input has an element for each member. */
static mw_status exchange(mw_invocation *call, mw_error *err) {
    const float *x;
    float *scattered, *gathered, *traded, *rooted;
    int64_t n;
    MW_TRY(mw_invocation_read_input(call, 0, MW_FLOAT32, &x, &n, err));
    MW_TRY(mw_invocation_write_result(call, 0, MW_FLOAT32, &scattered, 1, err));
    MW_TRY(mw_invocation_write_result(call, 1, MW_FLOAT32, &gathered, n, err));
    MW_TRY(mw_invocation_write_result(call, 2, MW_FLOAT32, &traded, n, err));
    MW_TRY(mw_invocation_write_result(call, 3, MW_FLOAT32, &rooted, n, err));
    MW_TRY(mw_communicate(call, err, MW_REDUCE_SCATTER, x, scattered, MW_FLOAT32, n,
                          .reduction = MW_SUM));
    MW_TRY(mw_communicate(call, err, MW_ALL_GATHER, scattered, gathered, MW_FLOAT32, 1));
    MW_TRY(mw_communicate(call, err, MW_ALL_TO_ALL, x, traded, MW_FLOAT32, n));
    return mw_communicate(call, err, MW_BROADCAST, x, rooted, MW_FLOAT32, n,
                          .root = (uint32_t)n - 1);
}

MW_FUNCTIONS(MW_FUNCTION(scale), MW_FUNCTION(scale_), MW_FUNCTION(place), MW_FUNCTION(layout),
             MW_FUNCTION(idle), MW_FUNCTION(open_tally), MW_FUNCTION(count),
             MW_FUNCTION(count_tallies), MW_FUNCTION(sum_often), MW_FUNCTION(exchange));
