/* Pointwise kernels. */
#include "gpu/cuda/launch.cuh"
#include "gpu/kernels/formulas.h"

#include <type_traits>

using namespace mw;

namespace {

/* Where it can, a thread takes this many neighbours, with one access for each operand. */
constexpr int WIDE = 4;

struct Map {
    mw_map plan;
    bool wide;
};

template <typename Element> struct alignas(WIDE * sizeof(Element)) Pack { Element elements[WIDE]; };

/* These are not inlined, to keep a hundred kernels from having a copy of every conversion. */
#define ACCESS(T, suffix)                                                                          \
    __device__ __noinline__ T load_one(const void *data, mw_dtype dtype, int64_t at, T) {          \
        return mw_load_##suffix(data, dtype, at);                                                  \
    }                                                                                              \
    __device__ __noinline__ void store_one(void *data, mw_dtype dtype, int64_t at, T value) {      \
        mw_store_##suffix(data, dtype, at, value);                                                 \
    }                                                                                              \
    __device__ inline T value_of(const mw_constant &constant, T) {                                 \
        return constant.suffix;                                                                    \
    }

ACCESS(float, f32)
ACCESS(double, f64)
ACCESS(int64_t, i64)

template <typename Element, mw_dtype dtype, bool storing>
__device__ __forceinline__ void move_pack(void *data, int64_t at, float *values) {
    auto *place = reinterpret_cast<Pack<Element> *>(static_cast<Element *>(data) + at);
    Pack<Element> pack;
    if constexpr (!storing)
        pack = *place;
#pragma unroll
    for (int i = 0; i < WIDE; i++) {
        if constexpr (storing)
            mw_store_f32(pack.elements, dtype, i, values[i]);
        else
            values[i] = mw_load_f32(pack.elements, dtype, i);
    }
    if constexpr (storing)
        *place = pack;
}

template <bool storing>
__device__ __forceinline__ void move_wide(void *data, mw_dtype dtype, int64_t at, float *values) {
    if (dtype == MW_FLOAT32)
        move_pack<float, MW_FLOAT32, storing>(data, at, values);
    else if (dtype == MW_BFLOAT16)
        move_pack<uint16_t, MW_BFLOAT16, storing>(data, at, values);
    else if (dtype == MW_FLOAT16)
        move_pack<uint16_t, MW_FLOAT16, storing>(data, at, values);
    else
        move_pack<uint8_t, MW_BOOL8, storing>(data, at, values);
}

template <typename T, int width>
__device__ __forceinline__ void load(const Map &map, int k, int64_t at, T (&values)[width]) {
    const mw_elements &e = map.plan.elements;
    if constexpr (width == WIDE) {
        if (map.wide && map.plan.walk.strides[map.plan.walk.dims - 1].of[k]) {
            move_wide<false>(e.data[k], e.dtypes[k], at, values);
            return;
        }
    }
    T value = e.data[k] ? load_one(e.data[k], e.dtypes[k], at, T{}) : value_of(e.numbers[k], T{});
#pragma unroll
    for (int i = 0; i < width; i++)
        values[i] = value;
}

template <typename T, int width>
__device__ __forceinline__ void store(const Map &map, int k, int64_t at, T (&values)[width]) {
    const mw_elements &e = map.plan.elements;
    if (!e.data[k])
        return;
    if constexpr (width == WIDE) {
        if (map.wide) {
            move_wide<true>(e.data[k], e.dtypes[k], at, values);
            return;
        }
    }
    store_one(e.data[k], e.dtypes[k], at, values[0]);
}

/* Its powers are in float64, so one thread does it for its block. */
template <typename T>
__device__ __forceinline__ void follow(const mw_schedule &schedule, T (&p)[MW_MAP_ATTRIBUTES]) {
    __shared__ double attributes[MW_MAP_ATTRIBUTES];
    __shared__ int count;
    if (threadIdx.x == 0)
        count = mw_schedule_follow(&schedule, attributes);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < MW_MAP_ATTRIBUTES; i++)
        if (i < count)
            p[i] = static_cast<T>(attributes[i]);
}

template <typename T, void formula(T *, const T *), unsigned reads, unsigned writes>
__global__ void map_kernel(const __grid_constant__ Map map) {
    constexpr int width = std::is_same_v<T, float> ? WIDE : 1;
    const int taken = map.wide ? width : 1;
    T p[MW_MAP_ATTRIBUTES];
#pragma unroll
    for (int i = 0; i < MW_MAP_ATTRIBUTES; i++)
        p[i] = value_of(map.plan.attributes[i], T{});
    /* Only the optimisers' steps write more than one operand. */
    if constexpr (writes != 1) {
        if (map.plan.schedule.late)
            follow(map.plan.schedule, p);
    }
    for (int64_t index = thread_number() * taken; index < map.plan.walk.count;
         index += thread_count() * taken) {
        mw_place at = mw_walk_place(&map.plan.walk, index);
        T values[MW_MAP_OPERANDS][width] = {};
#pragma unroll
        for (int k = 0; k < MW_MAP_OPERANDS; k++)
            if (reads >> k & 1)
                load(map, k, at.of[k], values[k]);
#pragma unroll
        for (int i = 0; i < width; i++) {
            T x[MW_MAP_OPERANDS] = {values[0][i], values[1][i], values[2][i], values[3][i]};
            if (i < taken)
                formula(x, p);
#pragma unroll
            for (int k = 0; k < MW_MAP_OPERANDS; k++)
                values[k][i] = x[k];
        }
#pragma unroll
        for (int k = 0; k < MW_MAP_OPERANDS; k++)
            if (writes >> k & 1)
                store(map, k, at.of[k], values[k]);
    }
}

template <typename T, void formula(T *, const T *), unsigned reads, unsigned writes>
const Kernel listed{map_kernel<T, formula, reads, writes>};

mw_status run(const mw_launch *launch, mw_map_planner *make_plan, const Kernel *f32,
              const Kernel *f64, const Kernel *i64, mw_error *err) {
    Map map;
    make_plan(launch, &map.plan);
    mw_dtype computed = map.plan.elements.computed;
    const Kernel *kernel = computed == MW_FLOAT32 ? f32 : computed == MW_FLOAT64 ? f64 : i64;
    map.wide = mw_map_can_pack(&map.plan, WIDE);
    return start_threads(launch, *kernel, &map, map.plan.walk.count / (map.wide ? WIDE : 1), err);
}

#define LISTED(T, suffix, name, planner, reads, writes)                                            \
    &listed<T, mw_##name##_##suffix, reads, writes>
#define PLANNER(planner, reads, writes) planner
#define KERNEL(op, ...)                                                                            \
    mw_status run_##op(const mw_launch *launch, mw_error *err) {                                   \
        return run(launch, __VA_ARGS__, err);                                                      \
    }
#define BOTH(op, real, integer, ...)                                                               \
    KERNEL(op, PLANNER(__VA_ARGS__), LISTED(float, f32, real, __VA_ARGS__),                        \
           LISTED(double, f64, real, __VA_ARGS__), LISTED(int64_t, i64, integer, __VA_ARGS__))
#define REAL(op, real, ...)                                                                        \
    KERNEL(op, PLANNER(__VA_ARGS__), LISTED(float, f32, real, __VA_ARGS__),                        \
           LISTED(double, f64, real, __VA_ARGS__), nullptr)
#define INTEGER(op, integer, ...)                                                                  \
    KERNEL(op, PLANNER(__VA_ARGS__), nullptr, nullptr, LISTED(int64_t, i64, integer, __VA_ARGS__))

MW_POINTWISE_KERNELS(BOTH, REAL, INTEGER)
BOTH(copy, same, same, MW_COPYING)

mw_status cat(const mw_launch *launch, mw_error *err) {
    return mw_run_cat(launch, run_copy, err);
}

} // namespace

/* Asking for a kernel's attributes loads it. */
mw_status mw_cuda_load_kernels(mw_error *err) {
    cudaFuncAttributes attributes;
    for (const Kernel *kernel = Kernel::first; kernel; kernel = kernel->next)
        MW_CUDA_TRY(cudaFuncGetAttributes, &attributes, kernel->function);
    return MW_OK;
}

mw_status mw_cuda_copy(const mw_launch *launch, mw_error *err) {
    return run_copy(launch, err);
}

#define ROW(op, ...) {#op, run_##op},

const mw_kernel mw_cuda_map_kernels[] = {
    MW_POINTWISE_KERNELS(ROW, ROW, ROW) MW_COPYING_KERNELS(run_copy),
    {"cat", cat},
    {},
};
