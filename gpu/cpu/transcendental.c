#include "gpu/cpu/cpu.h"

#include <sleef.h>
#include <string.h>

/* SLEEF has functions of this width on x86-64 and Arm alike, and picks their instructions at run
 * time. */
enum {
    WIDTH = 4
};
typedef float vector __attribute__((vector_size(WIDTH * sizeof(float))));

#define OVER_ARRAY(name, function)                                                                 \
    void name(float *out, const float *in, int64_t count) {                                        \
        vector lanes = {0};                                                                        \
        for (; count >= WIDTH; count -= WIDTH, in += WIDTH, out += WIDTH) {                        \
            memcpy(&lanes, in, sizeof lanes);                                                      \
            lanes = function(lanes);                                                               \
            memcpy(out, &lanes, sizeof lanes);                                                     \
        }                                                                                          \
        memcpy(&lanes, in, (size_t)count * sizeof(float));                                         \
        lanes = function(lanes);                                                                   \
        memcpy(out, &lanes, (size_t)count * sizeof(float));                                        \
    }

OVER_ARRAY(mw_cpu_exp, Sleef_expf4_u10)
OVER_ARRAY(mw_cpu_log, Sleef_logf4_u10)
