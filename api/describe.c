#include "api/describe.h"

#include "api/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *mw_title_mesh(const char *name, uint64_t id, char text[MW_TITLE_MAX]) {
    if (*name)
        snprintf(text, MW_TITLE_MAX, "mesh \"%.*s\"", MW_NAME_MAX, name);
    else
        snprintf(text, MW_TITLE_MAX, "mesh %llu", (unsigned long long)id);
    return text;
}

void mw_failure_describe(const char *title, const mw_shape *shape, uint32_t rank,
                         const Pb__Error *cause, mw_error *err) {
    char point[MW_SHAPE_TEXT_MAX];
    mw_shape_format_point(shape, rank, point);
    mw_error_set(err, mw_status_from_wire(cause->code), "%s%s%s%s%s: %s", title,
                 *point ? " at " : "", point, *cause->host ? " on " : "", cause->host,
                 cause->message);
}

mw_status mw_endpoint_find(const char *class_name, char *const *endpoints, size_t count,
                           const char *name, uint32_t *index, mw_error *err) {
    if (!*class_name)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the mesh has only procs: spawn actors on it, and send to those");
    for (*index = 0; name && *index < count; ++*index)
        if (strcmp(endpoints[*index], name) == 0)
            return MW_OK;
    char known[800] = "none";
    for (size_t i = 0, length = 0; i < count && length < sizeof known; i++)
        length += (size_t)snprintf(known + length, sizeof known - length, "%s%s", i ? ", " : "",
                                   endpoints[i]);
    return MW_FAIL(err, MW_NOT_FOUND, "unknown endpoint \"%.80s\": the class \"%s\" has %s",
                   name ? name : "", class_name, known);
}

char **mw_strings_copy(char *const *strings, size_t count) {
    size_t size = 1 + count * sizeof *strings;
    for (size_t i = 0; i < count; i++)
        size += strlen(strings[i]) + 1;
    char **copy = malloc(size);
    char *text = copy ? (char *)(copy + count) : NULL;
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = text;
        text = stpcpy(text, strings[i]) + 1;
    }
    return copy;
}
