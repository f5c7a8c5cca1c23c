#include "api/describe.h"

#include "api/status.h"

#include <stdio.h>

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
