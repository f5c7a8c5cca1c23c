/* Where the build puts the examples' actor modules. */
#ifndef EXAMPLES_MODULE_PATH_H
#define EXAMPLES_MODULE_PATH_H

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Writes the path of NAME.so, and returns `path`. If that is wrong, the spawn says so. */
static inline char *module_path(const char *name, char path[PATH_MAX]) {
    char program[PATH_MAX / 2] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        *program = '\0';
    snprintf(path, PATH_MAX, "%s/../lib/milkweed/examples/%s.so", dirname(program), name);
    return path;
}

#endif
