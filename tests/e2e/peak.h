/* A process's peak resident memory. */
#ifndef MW_TESTS_E2E_PEAK_H
#define MW_TESTS_E2E_PEAK_H

#include "tests/expect.h"

#include <stdio.h>
#include <sys/types.h>

/* 0 if it has ended. */
static inline double read_peak_mib(pid_t process) {
    char text[256];
    double peak = 0;
    snprintf(text, sizeof text, "/proc/%d/status", (int)process);
    FILE *status = fopen(text, "re");
    REQUIRE(status);
    while (fgets(text, sizeof text, status))
        if (strncmp(text, "VmHWM:", 6) == 0)
            peak = strtod(text + 6, NULL) / 1024;
    fclose(status);
    return peak;
}

static inline double peak_mib(pid_t process) {
    double peak = read_peak_mib(process);
    REQUIRE(peak > 0);
    return peak;
}

#endif
