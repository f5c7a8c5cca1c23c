#include "gpu/cpu/stage.h"

#include "gpu/vectorised.h"

/* The compiler vectorises a loop only for a dtype and a stride that it knows. */
#define AS(known, loop)                                                                            \
    case known:                                                                                    \
        if (stride == 1)                                                                           \
            loop(staged, data, known, 1, count);                                                   \
        else                                                                                       \
            loop(staged, data, known, stride, count);                                              \
        break;

#define FOR_EACH_DTYPE(name, loop)                                                                 \
    MW_VECTORISED static void name(void *staged, void *data, mw_dtype dtype, int64_t stride,       \
                                   int64_t count) {                                                \
        switch (dtype) {                                                                           \
            AS(MW_FLOAT32, loop)                                                                   \
            AS(MW_FLOAT64, loop)                                                                   \
            AS(MW_FLOAT16, loop)                                                                   \
            AS(MW_BFLOAT16, loop)                                                                  \
            AS(MW_INT32, loop)                                                                     \
            AS(MW_INT64, loop)                                                                     \
            AS(MW_UINT8, loop)                                                                     \
            AS(MW_BOOL8, loop)                                                                     \
        }                                                                                          \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define STAGING(suffix, T)                                                                         \
    MW_INLINED void loads_##suffix(T *restrict staged, const void *data, mw_dtype dtype,           \
                                   int64_t stride, int64_t count) {                                \
        for (int64_t i = 0; i < count; i++)                                                        \
            staged[i] = mw_load_##suffix(data, dtype, i * stride);                                 \
    }                                                                                              \
    MW_INLINED void stores_##suffix(const T *restrict staged, void *data, mw_dtype dtype,          \
                                    int64_t stride, int64_t count) {                               \
        for (int64_t i = 0; i < count; i++)                                                        \
            mw_store_##suffix(data, dtype, i *stride, staged[i]);                                  \
    }                                                                                              \
    MW_VECTORISED static void repeat_##suffix(void *staged, const mw_elements *e, mw_run run) {    \
        const void *data = e->data[run.operand];                                                   \
        T value = data ? mw_load_##suffix(data, e->dtypes[run.operand], run.at)                    \
                       : e->numbers[run.operand].suffix;                                           \
        for (int64_t i = 0; i < run.count; i++)                                                    \
            ((T *)staged)[i] = value;                                                              \
    }                                                                                              \
    FOR_EACH_DTYPE(load_##suffix, loads_##suffix)                                                  \
    FOR_EACH_DTYPE(store_##suffix, stores_##suffix)
/* NOLINTEND(bugprone-macro-parentheses) */

STAGING(f32, float)
STAGING(f64, double)
STAGING(i64, int64_t)

typedef void mover(void *staged, void *data, mw_dtype dtype, int64_t stride, int64_t count);

static const struct {
    mover *load, *store;
    void (*repeat)(void *staged, const mw_elements *e, mw_run run);
} types[] = {
    [MW_FLOAT32] = {load_f32, store_f32, repeat_f32},
    [MW_FLOAT64] = {load_f64, store_f64, repeat_f64},
    [MW_INT64] = {load_i64, store_i64, repeat_i64},
};

void mw_run_load(const mw_elements *e, mw_run run, void *to) {
    if (!run.count)
        return;
    if (run.stride == 0)
        types[e->computed].repeat(to, e, run);
    else
        types[e->computed].load(to, mw_run_start(e, run), e->dtypes[run.operand], run.stride,
                                run.count);
}

void mw_run_store(const mw_elements *e, mw_run run, const void *from) {
    if (e->data[run.operand])
        types[e->computed].store((void *)from, mw_run_start(e, run), e->dtypes[run.operand],
                                 run.stride, run.count);
}
