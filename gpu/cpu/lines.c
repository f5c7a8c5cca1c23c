/* The networks' kernels: softmax, cross-entropy and the norms. The team is one thread's vectors. */
#include "gpu/cpu/vector_math.h"

#include "gpu/cpu/cpu.h"
#include "gpu/cpu/stage.h"
#include "gpu/kernels/lines.h"
#include "gpu/vectorised.h"

typedef struct mw_line {
    const mw_lines *plan;
    mw_place start;
    int64_t count;
    void *data[MW_PLAN_OPERANDS];
} mw_line;

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define ALONG for (int64_t i = 0; i < line.count; i++)

#define LINE_FUNCTION MW_INLINED
#define EACH MW_INDEPENDENT ALONG
#define EACH_SUM(...) PRAGMA(omp simd reduction(+ : __VA_ARGS__)) ALONG
#define EACH_MAX(...) PRAGMA(omp simd reduction(max : __VA_ARGS__)) ALONG
#define TEAM_SUM(a) (a)
#define TEAM_PEAK(a) (a)
#define LONG_SUM double
#define IS_LEADER true
#define GET(k) (((T *)line.data[k])[i])
#define SET(k, value) (GET(k) = (value))
#define KEEP(value) SET(0, value)
#define KEPT(again) GET(0)

#define MW_TEMPLATE "gpu/kernels/line_formulas.h"
#include "gpu/kernels/each_real.h"

typedef struct formula {
    void (*f32)(const mw_line *line);
    void (*f64)(const mw_line *line);
    mw_lines_planner *plan;
    unsigned reads, writes;
} formula;

static mw_run run_of(const mw_line *line, size_t operand) {
    return (mw_run){operand, line->start.of[operand], line->plan->inner.strides[0].of[operand],
                    line->count};
}

/* An input that is the same as for the line before, as a weight is, stays staged. */
static void run_line(const formula *f, mw_line *line, const mw_place *before, char *scratch) {
    const mw_elements *e = &line->plan->elements;
    int64_t size = line->count * mw_width_of(e->computed);
    for (size_t i = 0; i < MW_PLAN_OPERANDS; i++) {
        mw_run run = run_of(line, i);
        bool ready = mw_run_is_ready(e, run);
        line->data[i] = ready ? mw_run_start(e, run) : scratch + (int64_t)i * size;
        if (!ready && f->reads >> i & 1 && !(before && before->of[i] == run.at))
            mw_run_load(e, run, line->data[i]);
    }
    (e->computed == MW_FLOAT32 ? f->f32 : f->f64)(line);
    for (size_t i = 0; i < MW_PLAN_OPERANDS; i++)
        if (f->writes >> i & 1 && !mw_run_is_ready(e, run_of(line, i)))
            mw_run_store(e, run_of(line, i), line->data[i]);
}

static mw_status run_lines(const mw_launch *launch, const formula *f, mw_error *err) {
    mw_lines plan;
    void *scratch;
    f->plan(launch, &plan);
    mw_line line = {.plan = &plan, .count = plan.inner.count};
    size_t size = (size_t)(line.count * mw_width_of(plan.elements.computed));
    MW_TRY(mw_cpu_get_scratch(launch->device, MW_PLAN_OPERANDS * size, &scratch, err));
    for (int64_t index = 0; index < plan.outer.count; index++) {
        mw_place before = line.start;
        line.start = mw_walk_place(&plan.outer, index);
        run_line(f, &line, index ? &before : NULL, scratch);
    }
    return MW_OK;
}

#define KERNEL(op, name, ...)                                                                      \
    MW_VECTORISED static void name##_f32(const mw_line *line) {                                    \
        mw_##name##_f32(*line);                                                                    \
    }                                                                                              \
    MW_VECTORISED static void name##_f64(const mw_line *line) {                                    \
        mw_##name##_f64(*line);                                                                    \
    }                                                                                              \
    static mw_status name(const mw_launch *launch, mw_error *err) {                                \
        static const formula f = {name##_f32, name##_f64, __VA_ARGS__};                            \
        return run_lines(launch, &f, err);                                                         \
    }
#define ROW(op, name, ...) {#op, name},

MW_LINE_KERNELS(KERNEL)

const mw_kernel mw_cpu_line_kernels[] = {MW_LINE_KERNELS(ROW){0}};
