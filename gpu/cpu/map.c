/* Pointwise kernels. A row goes through its formula's loop a block at a time. */
#include "gpu/cpu/vector_math.h"

#include "gpu/cpu/cpu.h"
#include "gpu/cpu/stage.h"
#include "gpu/kernels/formulas.h"
#include "gpu/vectorised.h"

/* A loop takes whole vectors, so that an element's value does not depend on where it lies. */
enum {
    LANES = 16,
    BLOCK = 512
};

typedef void block_loop(void *const *blocks, const mw_constant *attributes, int64_t vectors);

typedef struct formula {
    block_loop *f32, *f64, *i64;
    mw_map_planner *plan;
    unsigned reads, writes;
} formula;

typedef struct mapping {
    const formula *formula;
    block_loop *loop;
    mw_map plan;
    int64_t repeated[MW_MAP_OPERANDS]; /* the element that fills an operand's block, or -1 */
    _Alignas(64) int64_t staged[MW_MAP_OPERANDS][BLOCK];
} mapping;

static int64_t whole_vectors(int64_t count) {
    return (count + LANES - 1) / LANES * LANES;
}

/* A row's first block is its largest, so what is repeated for that serves the rest. */
static void load(mapping *m, mw_run run) {
    const mw_elements *e = &m->plan.elements;
    char *block = (char *)m->staged[run.operand];
    int64_t width = mw_width_of(e->computed);
    if (run.stride) {
        memset(block + run.count * width, 0, (size_t)((-run.count & (LANES - 1)) * width));
        mw_run_load(e, run, block);
    } else if (m->repeated[run.operand] != run.at || m->formula->writes >> run.operand & 1) {
        m->repeated[run.operand] = run.at;
        run.count = whole_vectors(run.count);
        mw_run_load(e, run, block);
    }
}

static void map_block(mapping *m, mw_place at, mw_place stride, int64_t count) {
    const mw_elements *e = &m->plan.elements;
    void *blocks[MW_MAP_OPERANDS];
    for (size_t i = 0; i < MW_MAP_OPERANDS; i++) {
        mw_run run = {i, at.of[i], stride.of[i], count};
        bool ready = count % LANES == 0 && mw_run_is_ready(e, run);
        blocks[i] = ready ? mw_run_start(e, run) : m->staged[i];
        if (!ready && m->formula->reads >> i & 1)
            load(m, run);
    }
    m->loop(blocks, m->plan.attributes, whole_vectors(count) / LANES);
    for (size_t i = 0; i < MW_MAP_OPERANDS; i++)
        if (blocks[i] == m->staged[i] && m->formula->writes >> i & 1)
            mw_run_store(e, (mw_run){i, at.of[i], stride.of[i], count}, blocks[i]);
}

static void map_row(mapping *m, mw_place start, mw_place stride, int64_t size) {
    for (int64_t done = 0, count; done < size; done += count) {
        count = size - done < BLOCK ? size - done : BLOCK;
        count -= count > LANES ? count % LANES : 0;
        map_block(m, mw_place_step(start, stride, done), stride, count);
    }
}

static bool is_plain_copy(const mapping *m, mw_place stride) {
    const mw_elements *e = &m->plan.elements;
    return m->formula->plan == mw_plan_copy && e->dtypes[0] == e->dtypes[1] && stride.of[0] == 1 &&
           stride.of[1] == 1;
}

static mw_status map(const mw_launch *launch, const formula *f) {
    mapping m;
    const mw_elements *e = &m.plan.elements;
    const mw_walk *walk = &m.plan.walk;
    f->plan(launch, &m.plan);
    if (m.plan.schedule.late)
        mw_map_follow_schedule(&m.plan);
    m.formula = f;
    m.loop = e->computed == MW_FLOAT32 ? f->f32 : e->computed == MW_FLOAT64 ? f->f64 : f->i64;
    memset(m.repeated, -1, sizeof m.repeated);
    int64_t size = walk->sizes[walk->dims - 1];
    mw_place stride = walk->strides[walk->dims - 1];
    bool plain = is_plain_copy(&m, stride);
    for (int64_t index = 0; index < walk->count; index += size) {
        mw_place start = mw_walk_place(walk, index);
        if (plain)
            memmove(mw_run_start(e, (mw_run){0, .at = start.of[0]}),
                    mw_run_start(e, (mw_run){1, .at = start.of[1]}),
                    (size_t)(size * mw_width_of(e->dtypes[0])));
        else
            map_row(&m, start, stride, size);
    }
    return MW_OK;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type. */
#define LOOP(op, name, suffix, T, planner, reads, writes)                                          \
    MW_VECTORISED static void loop_##op##_##suffix(void *const *blocks,                            \
                                                   const mw_constant *attributes, int64_t count) { \
        T *data[MW_MAP_OPERANDS] = {blocks[0], blocks[1], blocks[2], blocks[3]};                   \
        T p[MW_MAP_ATTRIBUTES];                                                                    \
        for (size_t k = 0; k < MW_MAP_ATTRIBUTES; k++)                                             \
            p[k] = attributes[k].suffix;                                                           \
        MW_INDEPENDENT                                                                             \
        for (int64_t i = 0; i < count * LANES; i++) {                                              \
            T x[MW_MAP_OPERANDS];                                                                  \
            for (size_t k = 0; k < MW_MAP_OPERANDS; k++)                                           \
                x[k] = (reads) >> k & 1 ? data[k][i] : 0;                                          \
            mw_##name##_##suffix(x, p);                                                            \
            for (size_t k = 0; k < MW_MAP_OPERANDS; k++)                                           \
                if ((writes) >> k & 1)                                                             \
                    data[k][i] = x[k];                                                             \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define KERNEL(op, ...)                                                                            \
    static mw_status run_##op(const mw_launch *launch, mw_error *err) {                            \
        static const formula f = {__VA_ARGS__};                                                    \
        (void)err;                                                                                 \
        return map(launch, &f);                                                                    \
    }

#define BOTH(op, real, integer, ...)                                                               \
    LOOP(op, real, f32, float, __VA_ARGS__)                                                        \
    LOOP(op, real, f64, double, __VA_ARGS__)                                                       \
    LOOP(op, integer, i64, int64_t, __VA_ARGS__)                                                   \
    KERNEL(op, loop_##op##_f32, loop_##op##_f64, loop_##op##_i64, __VA_ARGS__)
#define REAL(op, real, ...)                                                                        \
    LOOP(op, real, f32, float, __VA_ARGS__)                                                        \
    LOOP(op, real, f64, double, __VA_ARGS__)                                                       \
    KERNEL(op, loop_##op##_f32, loop_##op##_f64, NULL, __VA_ARGS__)
#define INTEGER(op, integer, ...)                                                                  \
    LOOP(op, integer, i64, int64_t, __VA_ARGS__)                                                   \
    KERNEL(op, NULL, NULL, loop_##op##_i64, __VA_ARGS__)

MW_POINTWISE_KERNELS(BOTH, REAL, INTEGER)
BOTH(copy, same, same, MW_COPYING)

mw_status mw_cpu_copy(const mw_launch *launch, mw_error *err) {
    return run_copy(launch, err);
}

static mw_status cat(const mw_launch *launch, mw_error *err) {
    return mw_run_cat(launch, mw_cpu_copy, err);
}

#define ROW(op, ...) {#op, run_##op},

const mw_kernel mw_cpu_map_kernels[] = {
    MW_POINTWISE_KERNELS(ROW, ROW, ROW) MW_COPYING_KERNELS(mw_cpu_copy),
    {"cat", cat},
    {0},
};
