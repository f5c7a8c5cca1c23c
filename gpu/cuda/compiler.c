#include "gpu/cuda/compiler.h"

#include "api/status.h"

#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FLAGS_MAX = 64,
    ARCHITECTURES_MAX = 128,
    EXPRESSION_MAX = 1024,

    /* A parameter's code is a dtype, with these. */
    DTYPE_MASK = 15,
    UNSIGNED = 16,
    POINTER = 32,
    CONSTANT = 64
};

/* This goes after the user's source. The name of an instance of `signature`, once mangled, has the
 * codes of a kernel's parameters. */
static const char probe[] =
    "\nstruct __half; struct __nv_bfloat16;\n"
    "namespace mw_probe {\n"
    "template <int n> struct is { static constexpr int value = n; };\n"
    "template <class T> struct code : is<0> {};\n"
    "template <> struct code<float> : is<1> {};\n"
    "template <> struct code<double> : is<2> {};\n"
    "template <> struct code<__half> : is<3> {};\n"
    "template <> struct code<__nv_bfloat16> : is<4> {};\n"
    "template <> struct code<int> : is<5> {};\n"
    "template <> struct code<unsigned> : is<16 + 5> {};\n"
    "template <> struct code<long> : is<6> {};\n"
    "template <> struct code<long long> : is<6> {};\n"
    "template <> struct code<unsigned long> : is<16 + 6> {};\n"
    "template <> struct code<unsigned long long> : is<16 + 6> {};\n"
    "template <> struct code<unsigned char> : is<16 + 7> {};\n"
    "template <> struct code<bool> : is<8> {};\n"
    "template <class T> struct code<T *> : is<32 + (code<T>::value < 32 ? code<T>::value : 0)> "
    "{};\n"
    "template <class T> struct code<const T *> : is<64 + code<T *>::value> {};\n"
    "template <int... n> struct list {};\n"
    "template <class F> struct of;\n"
    "template <class... A> struct of<void (*)(A...)> { using type = list<code<A>::value...>; };\n"
    "template <class T> __global__ void signature() {}\n"
    "}\n";

/* clang-format off */
#define EACH_CALL(X) \
    X(AddNameExpression) X(CompileProgram) X(CreateProgram) X(DestroyProgram) X(GetCUBIN) \
    X(GetCUBINSize) X(GetErrorString) X(GetLoweredName) X(GetNumSupportedArchs) X(GetPTX) \
    X(GetPTXSize) X(GetProgramLog) X(GetProgramLogSize) X(GetSupportedArchs)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a member's name. */
#define MEMBER(name) __typeof__(nvrtc##name) *name;
#define RESOLVE(name) found = found && (*(void **)&nvrtc.name = dlsym(library, "nvrtc" #name));
/* clang-format on */

static struct { EACH_CALL(MEMBER) } nvrtc;
static mw_error absence;

/* NVRTC opens this by its name alone, which the loader finds only if it is loaded already or in a
 * folder that it knows. */
static void load_builtins(void *library) {
    __typeof__(nvrtcVersion) *get_version;
    char path[PATH_MAX + 64];
    int major, minor;
    *(void **)&get_version = dlsym(library, "nvrtcVersion");
    if (!get_version || get_version(&major, &minor) != NVRTC_SUCCESS ||
        dlinfo(library, RTLD_DI_ORIGIN, path) != 0)
        return;
    snprintf(path + strlen(path), 64, "/libnvrtc-builtins.so.%d.%d", major, minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void load(void) {
    void *library = dlopen(MW_NVRTC_NAME, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        library = dlopen(MW_NVRTC_FOLDER "/" MW_NVRTC_NAME, RTLD_NOW | RTLD_LOCAL);
    bool found = library;
    EACH_CALL(RESOLVE)
    if (found)
        load_builtins(library);
    else
        mw_error_set(&absence, MW_UNSUPPORTED, "cannot load NVRTC: %s", dlerror());
}

static mw_status check(nvrtcResult result, mw_error *err) {
    if (result == NVRTC_SUCCESS)
        return MW_OK;
    return MW_FAIL(err, result == NVRTC_ERROR_OUT_OF_MEMORY ? MW_NO_MEMORY : MW_INVALID_ARGUMENT,
                   "%s", nvrtc.GetErrorString(result));
}

/* The latest that NVRTC knows and the device can run. */
static mw_status choose_architecture(int device, int *chosen, mw_error *err) {
    int known[ARCHITECTURES_MAX];
    int count;
    MW_TRY(check(nvrtc.GetNumSupportedArchs(&count), err));
    if (count > ARCHITECTURES_MAX)
        return MW_FAIL(err, MW_INTERNAL, "NVRTC knows too many architectures");
    MW_TRY(check(nvrtc.GetSupportedArchs(known), err));
    *chosen = 0;
    for (int i = 0; i < count; i++)
        *chosen = known[i] <= device && known[i] > *chosen ? known[i] : *chosen;
    return *chosen ? MW_OK : MW_FAIL(err, MW_UNSUPPORTED, "NVRTC cannot compile for sm_%d", device);
}

static mw_status fail_with_log(nvrtcProgram program, nvrtcResult result, mw_error *err) {
    size_t size;
    char *log = nvrtc.GetProgramLogSize(program, &size) == NVRTC_SUCCESS ? malloc(size + 1) : NULL;
    mw_status status = log && nvrtc.GetProgramLog(program, log) == NVRTC_SUCCESS && *log
                           ? MW_FAIL(err, MW_INVALID_ARGUMENT, "it does not compile:\n%s", log)
                           : check(result, err);
    free(log);
    return status;
}

/* It cuts `flags` up. */
static mw_status build(nvrtcProgram program, char *flags, int architecture, bool exact,
                       mw_error *err) {
    const char *home = getenv("CUDA_HOME");
    const char *all[FLAGS_MAX + 4];
    char target[32];
    char headers[2][PATH_MAX];
    int count = 0;
    bool targeted = false;
    char *rest;
    for (char *flag = strtok_r(flags, " ", &rest); flag; flag = strtok_r(NULL, " ", &rest)) {
        if (count == FLAGS_MAX)
            return MW_FAIL(err, MW_TOO_LARGE, "a kernel has at most %d flags", FLAGS_MAX);
        targeted |= strncmp(flag, "-arch", 5) == 0 || strncmp(flag, "--gpu-arch", 10) == 0;
        all[count++] = flag;
    }
    snprintf(target, sizeof target, "-arch=%s_%d", exact ? "sm" : "compute", architecture);
    snprintf(headers[0], PATH_MAX, "-I%s/include", home ? home : "/usr/local/cuda");
    snprintf(headers[1], PATH_MAX, "-I%s", MW_CUDA_HEADERS);
    all[count++] = headers[0];
    all[count++] = headers[1];
    if (!targeted)
        all[count++] = target;
    nvrtcResult result = nvrtc.CompileProgram(program, count, all);
    return result == NVRTC_SUCCESS ? MW_OK : fail_with_log(program, result, err);
}

static mw_status take_image(nvrtcProgram program, mw_compiled *compiled, mw_error *err) {
    size_t size;
    MW_TRY(check(nvrtc.GetCUBINSize(program, &size), err));
    bool machine_code = size > 0;
    if (!machine_code)
        MW_TRY(check(nvrtc.GetPTXSize(program, &size), err));
    if (!(compiled->image = calloc(1, size + 1)))
        return MW_FAIL_MEMORY(err);
    return check((machine_code ? nvrtc.GetCUBIN : nvrtc.GetPTX)(program, compiled->image), err);
}

/* An int is mangled as "Li", its digits and "E". */
static mw_status read_signature(const char *mangled, mw_compiled *compiled, mw_error *err) {
    for (const char *at = mangled; (at = strstr(at, "Li")); at += 2) {
        long code = strtol(at + 2, NULL, 10);
        if (compiled->parameter_count == MW_KERNEL_PARAMETERS_MAX)
            return MW_FAIL(err, MW_TOO_LARGE, "a kernel has at most %d parameters",
                           MW_KERNEL_PARAMETERS_MAX);
        mw_kernel_parameter own = {(mw_dtype)(code & DTYPE_MASK), code & POINTER, code & CONSTANT,
                                   code & UNSIGNED};
        if (!own.pointer && (!own.dtype || own.dtype == MW_FLOAT16 || own.dtype == MW_BFLOAT16))
            return MW_FAIL(err, MW_UNSUPPORTED,
                           "parameter %zu is not a pointer, a float, a double, a bool, an unsigned "
                           "char, or an integer of 32 or 64 bits",
                           compiled->parameter_count);
        compiled->parameters[compiled->parameter_count++] = own;
    }
    return MW_OK;
}

static mw_status compile(nvrtcProgram program, const char *name, char *flags, int device,
                         mw_compiled *compiled, mw_error *err) {
    char address[EXPRESSION_MAX];
    char signature[EXPRESSION_MAX];
    const char *mangled;
    int architecture;
    snprintf(address, sizeof address, "&%s", name);
    if (snprintf(signature, sizeof signature,
                 "&mw_probe::signature<mw_probe::of<decltype(&%s)>::type>", name) >= EXPRESSION_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "the kernel's name is too long");
    MW_TRY(check(nvrtc.AddNameExpression(program, address), err));
    MW_TRY(check(nvrtc.AddNameExpression(program, signature), err));
    MW_TRY(choose_architecture(device, &architecture, err));
    MW_TRY(build(program, flags, architecture, architecture == device, err));
    MW_TRY(check(nvrtc.GetLoweredName(program, signature, &mangled), err));
    MW_TRY(read_signature(mangled, compiled, err));
    MW_TRY(check(nvrtc.GetLoweredName(program, address, &mangled), err));
    if (!(compiled->symbol = strdup(mangled)))
        return MW_FAIL_MEMORY(err);
    return take_image(program, compiled, err);
}

mw_status mw_cuda_compile(const char *source, const char *name, const char *flags, int architecture,
                          mw_compiled *compiled, mw_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *compiled = (mw_compiled){0};
    pthread_once(&once, load);
    if (absence.code != MW_OK)
        return MW_FAIL(err, absence.code, "%s", absence.message);
    char *whole;
    if (asprintf(&whole, "%s%s", source, probe) < 0)
        return MW_FAIL_MEMORY(err);
    char *words = strdup(flags);
    nvrtcProgram program = NULL;
    mw_status status =
        words ? check(nvrtc.CreateProgram(&program, whole, "kernel.cu", 0, NULL, NULL), err)
              : MW_FAIL_MEMORY(err);
    if (status == MW_OK)
        status = compile(program, name, words, architecture, compiled, err);
    if (program)
        nvrtc.DestroyProgram(&program);
    free(words);
    free(whole);
    return status;
}

void mw_compiled_clear(mw_compiled *compiled) {
    free(compiled->image);
    free(compiled->symbol);
    *compiled = (mw_compiled){0};
}
