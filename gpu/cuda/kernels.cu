/* Only the division of work among threads is here. The arithmetic is in gpu/kernels, where the CPU
 * backend runs it too. */
#include "gpu/cuda/device.h"
#include "gpu/kernels/lines.h"

namespace {

constexpr int THREADS = 256;
constexpr int TEAM_MIN = 32;
constexpr int BLOCKS_A_PROCESSOR = 32;

/* Each kernel that is used puts itself on a list as the plugin is loaded. */
struct Kernel {
    static inline const Kernel *first = nullptr;
    const void *function;
    const Kernel *next;

    template <typename Plan>
    explicit Kernel(void (*kernel)(Plan))
        : function(reinterpret_cast<const void *>(kernel)), next(first) {
        first = this;
    }
};

/* There may be more work than blocks: each strides over the grid. */
template <typename Plan>
mw_status start(const mw_launch *launch, const Kernel &kernel, Plan &plan, int64_t blocks,
                int threads, mw_error *err) {
    const auto *device = static_cast<const mw_cuda_device *>(launch->device);
    int64_t most = int64_t{device->processors} * BLOCKS_A_PROCESSOR;
    void *arguments[] = {&plan};
    MW_CUDA_TRY(cudaLaunchKernel, kernel.function, dim3(blocks < most ? blocks : most),
                dim3(threads), arguments, 0, device->stream);
    return MW_OK;
}

/* As a grid constant a plan is read where it lies, and not copied for each thread. */
template <mw_element_function element>
__global__ void map_kernel(const __grid_constant__ mw_map plan) {
    int64_t step = int64_t{gridDim.x} * blockDim.x;
    for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < plan.walk.count; i += step)
        element(&plan.elements, mw_walk_place(&plan.walk, i));
}

template <mw_element_function element> const Kernel listed_map{map_kernel<element>};

template <mw_element_function element, void make_plan(const mw_launch *, mw_map *) = mw_plan_map>
mw_status map(const mw_launch *launch, mw_error *err) {
    mw_map plan;
    make_plan(launch, &plan);
    return start(launch, listed_map<element>, plan, (plan.walk.count + THREADS - 1) / THREADS,
                 THREADS, err);
}

/* Gives every thread of the block the merger of all their parts, in a fixed order. */
template <typename Part, Part merge(Part, Part)> __device__ Part merge_in_block(Part part) {
    __shared__ Part parts[THREADS];
    parts[threadIdx.x] = part;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half)
            parts[threadIdx.x] = merge(parts[threadIdx.x], parts[threadIdx.x + half]);
        __syncthreads();
    }
    part = parts[0];
    __syncthreads();
    return part;
}

template <bool mean> struct Sum {
    __device__ static void run(const mw_line_share *share) {
        double sum = merge_in_block<double, mw_sum_merge>(mw_share_sum(share));
        if (threadIdx.x == 0)
            mw_sum_finish(share->plan, share->start.of[0], sum, mean);
    }
};

struct Argmax {
    __device__ static void run(const mw_line_share *share) {
        mw_peak peak = merge_in_block<mw_peak, mw_peak_merge>(mw_share_peak(share));
        if (threadIdx.x == 0)
            mw_argmax_finish(share, peak);
    }
};

template <mw_softmax_function finish> struct Softmax {
    __device__ static void run(const mw_line_share *share) {
        float peak = merge_in_block<mw_peak, mw_peak_merge>(mw_share_peak(share)).value;
        double sum = merge_in_block<double, mw_sum_merge>(mw_share_sum_exp(share, peak));
        finish(share, mw_softmax_of(peak, sum));
    }
};

/* A block is the team of a line. */
template <typename Work> __global__ void lines_kernel(const __grid_constant__ mw_lines plan) {
    for (int64_t line = blockIdx.x; line < plan.outer.count; line += gridDim.x) {
        mw_line_share share = mw_share_of_line(&plan, line, threadIdx.x, blockDim.x);
        Work::run(&share);
    }
}

template <typename Work> const Kernel listed_lines{lines_kernel<Work>};

template <typename Work, void make_plan(const mw_launch *, mw_lines *)>
mw_status lines(const mw_launch *launch, mw_error *err) {
    mw_lines plan;
    make_plan(launch, &plan);
    int team = TEAM_MIN;
    while (team < THREADS && team < plan.inner.count)
        team *= 2;
    return start(launch, listed_lines<Work>, plan, plan.outer.count, team, err);
}

} // namespace

/* Asking for a kernel's attributes loads it. */
mw_status mw_cuda_load_kernels(mw_error *err) {
    cudaFuncAttributes attributes;
    for (const Kernel *kernel = Kernel::first; kernel; kernel = kernel->next)
        MW_CUDA_TRY(cudaFuncGetAttributes, &attributes, kernel->function);
    return MW_OK;
}

mw_status mw_cuda_convert(const mw_launch *launch, mw_error *err) {
    return map<mw_convert_element>(launch, err);
}

mw_status mw_cuda_full(const mw_launch *launch, mw_error *err) {
    return map<mw_full_element>(launch, err);
}

const mw_kernel mw_cuda_kernels[] = {
    {"add", map<mw_add_element>},
    {"add_", map<mw_add_in_place_element>},
    {"argmax", lines<Argmax, mw_plan_reduction>},
    {"clone", mw_cuda_convert},
    {"copy_", mw_cuda_convert},
    {"cross_entropy", lines<Softmax<mw_cross_entropy_finish>, mw_plan_cross_entropy>},
    {"cross_entropy_backward",
     lines<Softmax<mw_cross_entropy_backward_finish>, mw_plan_cross_entropy>},
    {"div", map<mw_div_element>},
    {"eq", map<mw_eq_element>},
    {"exp", map<mw_exp_element>},
    {"full", mw_cuda_full},
    {"index_select", map<mw_index_select_element, mw_plan_index_select>},
    {"log", map<mw_log_element>},
    {"log_softmax", lines<Softmax<mw_log_softmax_finish>, mw_plan_along_dim>},
    {"mean", lines<Sum<true>, mw_plan_reduction>},
    {"mul", map<mw_mul_element>},
    {"normal", map<mw_normal_element>},
    {"relu", map<mw_relu_element>},
    {"sgd_step_", map<mw_sgd_step_element>},
    {"sub", map<mw_sub_element>},
    {"sum", lines<Sum<false>, mw_plan_reduction>},
    {"threshold_backward", map<mw_threshold_backward_element>},
    {"to", mw_cuda_convert},
    {"uniform", map<mw_uniform_element>},
    {},
};
