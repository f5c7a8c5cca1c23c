/* Reductions, running sums and topk. Reals are added in float64. */
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/stage.h"
#include "gpu/kernels/tally.h"
#include "gpu/vectorised.h"

enum {
    LANES = 16,
    BLOCK = 512
};

static int64_t block_size(int64_t left) {
    return left < BLOCK ? left : BLOCK;
}

static const float *get_floats(const mw_lines *plan, mw_run run, float staged[BLOCK]) {
    if (mw_run_is_ready(&plan->elements, run))
        return mw_run_start(&plan->elements, run);
    mw_run_load(&plan->elements, run, staged);
    return staged;
}

/* The lanes are written out so that the order of the additions is the same at any vector width. */
MW_VECTORISED static double sum_row(const float *row, int64_t size) {
    double lanes[LANES] = {0};
    double sum = 0;
    for (; size >= LANES; size -= LANES, row += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += row[lane];
    for (int64_t i = 0; i < size; i++)
        sum += row[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static void sum_line(const mw_lines *plan, mw_tally_use use, mw_place start) {
    const mw_walk *inner = &plan->inner;
    int64_t size = inner->sizes[inner->dims - 1];
    mw_run run = {1, .stride = inner->strides[inner->dims - 1].of[1]};
    mw_tally tally = mw_tally_start();
    float staged[BLOCK];
    for (int64_t index = 0; index < inner->count; index += run.count) {
        run.at = mw_line_input_at(plan, start, index);
        run.count = block_size(size - index % size);
        tally.real += sum_row(get_floats(plan, run, staged), run.count);
    }
    mw_tally_finish(plan, use, start, tally);
}

/* Sums `count` lines that lie side by side, as a matrix's columns do. */
MW_VECTORISED static void sum_columns(const mw_lines *plan, mw_tally_use use, mw_place start,
                                      int64_t count) {
    double sums[BLOCK];
    float staged[BLOCK];
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (int64_t index = 0; index < plan->inner.count; index++) {
        mw_run run = {1, mw_line_input_at(plan, start, index), 1, count};
        const float *row = get_floats(plan, run, staged);
        for (int64_t i = 0; i < count; i++)
            sums[i] += row[i];
    }
    for (int64_t i = 0; i < count; i++, start.of[0]++)
        mw_tally_finish(plan, use, start, (mw_tally){.real = sums[i]});
}

static void sum_floats(const mw_lines *plan, mw_tally_use use) {
    const mw_walk *outer = &plan->outer;
    int64_t width = outer->sizes[outer->dims - 1];
    bool columns = outer->strides[outer->dims - 1].of[1] == 1;
    for (int64_t index = 0, count; index < outer->count; index += count) {
        count = columns ? block_size(width - index % width) : 1;
        if (columns)
            sum_columns(plan, use, mw_walk_place(outer, index), count);
        else
            sum_line(plan, use, mw_walk_place(outer, index));
    }
}

MW_INLINED mw_status reduce(const mw_launch *launch, mw_tally_kind kind, mw_tally_use use) {
    mw_lines plan;
    mw_plan_reduction(launch, &plan);
    if (kind == MW_TALLY_REALS && plan.elements.computed == MW_FLOAT32) {
        sum_floats(&plan, use);
        return MW_OK;
    }
    kind = mw_tally_kind_for(&plan, kind);
    for (int64_t index = 0; index < plan.outer.count; index++) {
        mw_place start = mw_walk_place(&plan.outer, index);
        mw_tally_finish(&plan, use, start, mw_tally_share(&plan, kind, start, 0, 1));
    }
    return MW_OK;
}

#define KERNEL(op, kind, use)                                                                      \
    static mw_status op(const mw_launch *launch, mw_error *err) {                                  \
        (void)err;                                                                                 \
        return reduce(launch, kind, use);                                                          \
    }

MW_REDUCTION_KERNELS(KERNEL)

static mw_status cumsum(const mw_launch *launch, mw_error *err) {
    (void)err;
    mw_lines plan;
    mw_plan_along_dim(launch, &plan);
    mw_tally_kind kind = mw_tally_kind_for(&plan, MW_TALLY_REALS);
    for (int64_t line = 0; line < plan.outer.count; line++) {
        mw_place start = mw_walk_place(&plan.outer, line);
        mw_tally tally = mw_tally_start();
        for (int64_t i = 0; i < plan.inner.count; i++) {
            tally = mw_tally_merge(kind, tally, mw_tally_of(&plan, kind, start, i));
            mw_tally_store_sum(&plan, mw_line_result_at(&plan, start, i), tally);
        }
    }
    return MW_OK;
}

/* Puts `entry` in the place of the top of a heap, which has its weakest there. */
static void replace_top(mw_tally *heap, int64_t size, mw_tally entry) {
    int64_t at = 0;
    for (int64_t child = 1; child < size; at = child, child = 2 * child + 1) {
        child += child + 1 < size && mw_tally_beats(heap[child], heap[child + 1]);
        if (!mw_tally_beats(entry, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

static void top_of_line(const mw_lines *plan, mw_tally_kind kind, mw_place start, mw_tally *heap) {
    for (int64_t i = 0; i < plan->wanted; i++)
        heap[i] = mw_tally_start();
    for (int64_t i = 0; i < plan->inner.count; i++) {
        mw_tally entry = mw_tally_of(plan, kind, start, i);
        if (mw_tally_beats(entry, heap[0]))
            replace_top(heap, plan->wanted, entry);
    }
    for (int64_t left = plan->wanted; left-- > 0;) {
        ((int64_t *)plan->elements.data[0])[mw_line_result_at(plan, start, left)] = heap[0].index;
        replace_top(heap, left, heap[left]);
    }
}

static mw_status topk(const mw_launch *launch, mw_error *err) {
    mw_lines plan;
    void *heap;
    mw_plan_topk(launch, &plan);
    MW_TRY(mw_cpu_get_scratch(launch->device, (size_t)plan.wanted * sizeof(mw_tally), &heap, err));
    for (int64_t line = 0; line < plan.outer.count; line++)
        top_of_line(&plan, launch->ints[2] ? MW_TALLY_GREATEST : MW_TALLY_LEAST,
                    mw_walk_place(&plan.outer, line), heap);
    return MW_OK;
}

#define ROW(op, ...) {#op, op},

const mw_kernel mw_cpu_reduction_kernels[] = {
    MW_REDUCTION_KERNELS(ROW){"cumsum", cumsum},
    {"_topk_indices", topk},
    {0},
};
