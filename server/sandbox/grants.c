#include "server/sandbox/grants.h"

#include "api/status.h"
#include "server/sandbox/view.h"

#include <stdlib.h>
#include <string.h>

/* Whether `path` is `folder` or lies in it. */
static bool holds(const char *folder, const char *path) {
    size_t length = strlen(folder);
    return strncmp(folder, path, length) == 0 && (!path[length] || path[length] == '/');
}

/* A folder comes before what lies in it, and of two grants of one folder the writable one wins. */
static int by_place(const void *left, const void *right) {
    const mw_grant_option *a = ((const mw_grant *)left)->given;
    const mw_grant_option *b = ((const mw_grant *)right)->given;
    int order = strcmp(a->path, b->path);
    return order ? order : a->writable - b->writable;
}

static bool is_private(const char *path) {
    return strcmp(path, "/") == 0 || strcmp(path, "/tmp") == 0 || holds("/proc", path) ||
           holds("/sys", path) || holds("/dev", path);
}

/* Bubblewrap mounts as root and follows links, so a tenant that could put one in place of a granted
 * folder could have any folder. */
static mw_status check_writable(const mw_grants *grants, const mw_grant *writable,
                                const char *const *trusted, mw_error *err) {
    const mw_grant_option *given = writable->given;
    for (; *trusted; trusted++)
        if (holds(writable->source, *trusted))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s cannot be writable, since it holds %s",
                           given->path, *trusted);
    for (const mw_grant *other = grants->items; other < grants->items + grants->count; other++)
        if (strcmp(other->source, writable->source) != 0 &&
            (holds(writable->source, other->source) || holds(given->path, other->given->path)))
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "%s cannot be granted, since it lies in the writable %s, where a tenant "
                           "could replace it",
                           other->given->path, given->path);
    return MW_OK;
}

mw_status mw_grants_read(mw_grants *grants, const mw_sandbox_options *options,
                         const char *const *trusted, mw_error *err) {
    while (grants->count < options->grant_count) {
        const mw_grant_option *given = &options->grants[grants->count];
        mw_grant *grant = &grants->items[grants->count++];
        *grant = (mw_grant){given, realpath(given->path, NULL)};
        if (!grant->source)
            return MW_FAIL_ERRNO(err, "cannot grant %s", given->path);
        if (is_private(grant->source))
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "%s cannot be granted, since each sandbox has its own", given->path);
    }
    qsort(grants->items, grants->count, sizeof *grants->items, by_place);
    for (unsigned i = 0; i < grants->count; i++)
        if (grants->items[i].given->writable)
            MW_TRY(check_writable(grants, &grants->items[i], trusted, err));
    return MW_OK;
}

void mw_grants_add(const mw_grants *grants, const char *tenant, mw_words *command) {
    for (unsigned i = 0; i < grants->count; i++) {
        const mw_grant_option *given = grants->items[i].given;
        if (!given->tenant || strcmp(given->tenant, tenant) == 0)
            mw_view_add_mount(command, given->writable ? "--bind" : "--ro-bind",
                              grants->items[i].source, given->path);
    }
}

void mw_grants_clear(mw_grants *grants) {
    while (grants->count)
        free(grants->items[--grants->count].source);
}
