/* Launches as a CUDA graph. They have all run before, so no library has anything left to set up. */
#include "gpu/cuda/device.h"

#include <stdlib.h>

typedef struct cuda_graph {
    cudaGraphExec_t executable;
    mw_index_fault
        *fault; /* on the device; a graph's arguments are fixed, and each run's record is not */
} cuda_graph;

static void destroy(void *device, void *opaque) {
    cuda_graph *graph = opaque;
    (void)device;
    if (graph->executable)
        cudaGraphExecDestroy(graph->executable);
    if (graph->fault)
        cudaFree(graph->fault);
    free(graph);
}

static mw_status launch_all(const mw_kept_launch *launches, mw_index_fault *fault, mw_error *err) {
    for (const mw_kept_launch *each = launches; each; each = each->next) {
        mw_launch launch = each->launch;
        launch.fault = fault;
        MW_TRY(each->kernel(&launch, err));
    }
    return MW_OK;
}

/* Other threads, such as NCCL's watcher, go on using CUDA during the capture. */
static mw_status capture(cudaStream_t stream, const mw_kept_launch *launches, cuda_graph *graph,
                         mw_error *err) {
    cudaGraph_t captured = NULL;
    MW_CUDA_TRY(cudaMalloc, (void **)&graph->fault, sizeof *graph->fault);
    MW_CUDA_TRY(cudaStreamBeginCapture, stream, cudaStreamCaptureModeThreadLocal);
    mw_status status = mw_cuda_check(cudaMemsetAsync(graph->fault, 0, sizeof *graph->fault, stream),
                                     "cudaMemsetAsync", err);
    if (status == MW_OK)
        status = launch_all(launches, graph->fault, err);
    mw_status ended =
        mw_cuda_check(cudaStreamEndCapture(stream, &captured), "cudaStreamEndCapture", err);
    status = status == MW_OK ? ended : status;
    if (status == MW_OK)
        status = mw_cuda_check(cudaGraphInstantiateWithFlags(&graph->executable, captured, 0),
                               "cudaGraphInstantiateWithFlags", err);
    if (captured)
        cudaGraphDestroy(captured);
    return status;
}

static void *create(void *device, const mw_kept_launch *launches) {
    cuda_graph *graph = calloc(1, sizeof *graph);
    mw_error ignored;
    if (!graph || capture(((mw_cuda_device *)device)->stream, launches, graph, &ignored) == MW_OK)
        return graph;
    destroy(device, graph);
    return NULL;
}

static mw_status run(void *device, void *opaque, mw_index_fault *fault, mw_error *err) {
    const cuda_graph *graph = opaque;
    cudaStream_t stream = ((mw_cuda_device *)device)->stream;
    MW_CUDA_TRY(cudaGraphLaunch, graph->executable, stream);
    if (fault)
        MW_CUDA_TRY(cudaMemcpyAsync, fault, graph->fault, sizeof *fault, cudaMemcpyDeviceToHost,
                    stream);
    return MW_OK;
}

const mw_graphs mw_cuda_graphs = {create, run, destroy};
