/* The networks' kernels: softmax, cross-entropy and the norms. A block is the team of a line. */
#include "gpu/cuda/launch.cuh"
#include "gpu/kernels/lines.h"

using namespace mw;

namespace {

constexpr int TEAM_MAX = 512;
constexpr int ELEMENTS_A_THREAD = 4;

struct mw_line {
    const mw_lines *plan;
    mw_place start;
    int64_t count;

    __device__ int64_t place(int k, int64_t i) const {
        return start.of[k] + i * plan->inner.strides[0].of[k];
    }

    /* A line that is computed in float32 has operands of that dtype or of 16 bits. */
    __device__ float get(int k, int64_t i, float) const {
        const mw_elements &e = plan->elements;
        if (!e.data[k])
            return e.numbers[k].f32;
        if (e.dtypes[k] == MW_FLOAT32)
            return mw_load_f32(e.data[k], MW_FLOAT32, place(k, i));
        return e.dtypes[k] == MW_BFLOAT16 ? mw_load_f32(e.data[k], MW_BFLOAT16, place(k, i))
                                          : mw_load_f32(e.data[k], MW_FLOAT16, place(k, i));
    }

    __device__ double get(int k, int64_t i, double) const {
        const mw_elements &e = plan->elements;
        return e.data[k] ? mw_load_f64(e.data[k], MW_FLOAT64, place(k, i)) : e.numbers[k].f64;
    }

    __device__ void set(int k, int64_t i, float value) const {
        const mw_elements &e = plan->elements;
        if (e.dtypes[k] == MW_FLOAT32)
            mw_store_f32(e.data[k], MW_FLOAT32, place(k, i), value);
        else if (e.dtypes[k] == MW_BFLOAT16)
            mw_store_f32(e.data[k], MW_BFLOAT16, place(k, i), value);
        else
            mw_store_f32(e.data[k], MW_FLOAT16, place(k, i), value);
    }

    __device__ void set(int k, int64_t i, double value) const {
        mw_store_f64(plan->elements.data[k], MW_FLOAT64, place(k, i), value);
    }
};

template <bool greatest, typename Real> __device__ Real merge(Real a, Real b) {
    return !greatest ? a + b : a > b ? a : b;
}

/* Gives every thread of the block the merger of all their parts, in a fixed order. */
template <bool greatest, typename Real> __device__ Real merge_in_block(Real part) {
    __shared__ Real warps[TEAM_MAX / WARP];
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        part = merge<greatest>(part, __shfl_xor_sync(~0U, part, distance));
    if (blockDim.x == WARP)
        return part;
    if (threadIdx.x % WARP == 0)
        warps[threadIdx.x / WARP] = part;
    __syncthreads();
    part = warps[0];
    for (unsigned warp = 1; warp < blockDim.x / WARP; warp++)
        part = merge<greatest>(part, warps[warp]);
    __syncthreads();
    return part;
}

#define LINE_FUNCTION __device__ __forceinline__
#define EACH for (int64_t i = threadIdx.x; i < line.count; i += blockDim.x)
#define EACH_SUM(...) EACH
#define EACH_MAX(a) EACH
#define TEAM_SUM(a) merge_in_block<false>(a)
#define TEAM_PEAK(a) merge_in_block<true>(a)
#define LONG_SUM T
#define IS_LEADER (threadIdx.x == 0)
#define GET(k) line.get(k, i, T{})
#define SET(k, value) line.set(k, i, static_cast<T>(value))
#define KEEP(value) static_cast<void>(value)
#define KEPT(again) (again)

#define MW_TEMPLATE "gpu/kernels/line_formulas.h"
#include "gpu/kernels/each_real.h"

template <void formula(mw_line)>
__global__ void __launch_bounds__(TEAM_MAX) lines_kernel(const __grid_constant__ mw_lines plan) {
    for (int64_t line = blockIdx.x; line < plan.outer.count; line += gridDim.x)
        formula(mw_line{&plan, mw_walk_place(&plan.outer, line), plan.inner.count});
}

template <void formula(mw_line)> const Kernel listed{lines_kernel<formula>};

template <void f32(mw_line), void f64(mw_line), mw_lines_planner make_plan>
mw_status run(const mw_launch *launch, mw_error *err) {
    mw_lines plan;
    make_plan(launch, &plan);
    int team = WARP;
    while (team < TEAM_MAX && team * ELEMENTS_A_THREAD < plan.inner.count)
        team *= 2;
    const Kernel &kernel = plan.elements.computed == MW_FLOAT32 ? listed<f32> : listed<f64>;
    return start_blocks(launch, kernel, &plan, plan.outer.count, team, err);
}

} // namespace

#define ROW(op, name, planner, ...) {#op, run<mw_##name##_f32, mw_##name##_f64, planner>},

const mw_kernel mw_cuda_line_kernels[] = {MW_LINE_KERNELS(ROW){}};
