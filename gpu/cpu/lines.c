/* Kernels that work along lines: reductions and softmax. Sums are taken in float64. */
#include "gpu/kernels/lines.h"
#include "gpu/cpu/cpu.h"
#include "gpu/vectorised.h"

enum {
    LANES = 16,
    BLOCK = 256
};

static int64_t block_size(int64_t left) {
    return left < BLOCK ? left : BLOCK;
}

static bool reads_in_a_row(const mw_walk *walk) {
    return walk->strides[walk->dims - 1].of[1] == 1;
}

static const float *input_at(const mw_lines *plan, mw_place place) {
    return (const float *)plan->elements.data[1] + place.of[1];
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

static double sum_line(const mw_line_share *line) {
    const mw_walk *inner = &line->plan->inner;
    if (!reads_in_a_row(inner))
        return mw_share_sum(line);
    int64_t size = inner->sizes[inner->dims - 1];
    double sum = 0;
    for (int64_t index = 0; index < inner->count; index += size)
        sum += sum_row(input_at(line->plan, mw_share_place(line, index)), size);
    return sum;
}

/* Sums `count` lines that lie side by side, as a matrix's columns do. */
MW_VECTORISED static void sum_columns(const mw_line_share *first, int64_t count, bool mean) {
    const mw_lines *plan = first->plan;
    double sums[BLOCK] = {0};
    for (int64_t index = 0; index < plan->inner.count; index++) {
        const float *row = input_at(plan, mw_share_place(first, index));
        for (int64_t i = 0; i < count; i++)
            sums[i] += row[i];
    }
    for (int64_t i = 0; i < count; i++)
        mw_sum_finish(plan, first->start.of[0] + i, sums[i], mean);
}

static mw_status reduce(const mw_launch *launch, bool mean) {
    mw_lines plan;
    mw_plan_reduction(launch, &plan);
    int64_t width = plan.outer.sizes[plan.outer.dims - 1];
    bool columns = reads_in_a_row(&plan.outer);
    for (int64_t index = 0; index < plan.outer.count;) {
        mw_line_share line = mw_share_of_line(&plan, index, 0, 1);
        int64_t count = columns ? block_size(width - index % width) : 1;
        if (columns)
            sum_columns(&line, count, mean);
        else
            mw_sum_finish(&plan, line.start.of[0], sum_line(&line), mean);
        index += count;
    }
    return MW_OK;
}

static mw_status sum(const mw_launch *launch, mw_error *err) {
    (void)err;
    return reduce(launch, false);
}

static mw_status mean(const mw_launch *launch, mw_error *err) {
    (void)err;
    return reduce(launch, true);
}

static mw_status argmax(const mw_launch *launch, mw_error *err) {
    (void)err;
    mw_lines plan;
    mw_plan_reduction(launch, &plan);
    for (int64_t index = 0; index < plan.outer.count; index++) {
        mw_line_share line = mw_share_of_line(&plan, index, 0, 1);
        mw_argmax_finish(&line, mw_share_peak(&line));
    }
    return MW_OK;
}

/* A NaN is passed over here, and comes out of the sum. */
static mw_softmax softmax_of_row(const float *row, int64_t size) {
    float peak = -INFINITY;
    double sum_exp = 0;
    for (int64_t i = 0; i < size; i++)
        peak = row[i] > peak ? row[i] : peak;
    for (int64_t done = 0; done < size; done += BLOCK) {
        float block[BLOCK];
        int64_t count = block_size(size - done);
        for (int64_t i = 0; i < count; i++)
            block[i] = row[done + i] - peak;
        mw_cpu_exp(block, block, count);
        sum_exp += sum_row(block, count);
    }
    return mw_softmax_of(peak, sum_exp);
}

static mw_softmax softmax_of_line(const mw_line_share *line) {
    if (reads_in_a_row(&line->plan->inner))
        return softmax_of_row(input_at(line->plan, line->start), line->plan->inner.count);
    float peak = mw_share_peak(line).value;
    return mw_softmax_of(peak, mw_share_sum_exp(line, peak));
}

#define SOFTMAX_KERNEL(name, make_plan, finish)                                                    \
    static mw_status name(const mw_launch *launch, mw_error *err) {                                \
        (void)err;                                                                                 \
        mw_lines plan;                                                                             \
        make_plan(launch, &plan);                                                                  \
        for (int64_t index = 0; index < plan.outer.count; index++) {                               \
            mw_line_share line = mw_share_of_line(&plan, index, 0, 1);                             \
            finish(&line, softmax_of_line(&line));                                                 \
        }                                                                                          \
        return MW_OK;                                                                              \
    }

SOFTMAX_KERNEL(log_softmax, mw_plan_along_dim, mw_log_softmax_finish)
SOFTMAX_KERNEL(cross_entropy, mw_plan_cross_entropy, mw_cross_entropy_finish)
SOFTMAX_KERNEL(cross_entropy_backward, mw_plan_cross_entropy, mw_cross_entropy_backward_finish)

const mw_kernel mw_cpu_line_kernels[] = {
    {"argmax", argmax},
    {"cross_entropy", cross_entropy},
    {"cross_entropy_backward", cross_entropy_backward},
    {"log_softmax", log_softmax},
    {"mean", mean},
    {"sum", sum},
    {0},
};
