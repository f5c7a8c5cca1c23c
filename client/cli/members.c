#include "client/cli/members.h"

#include "api/status.h"

#include <stdlib.h>
#include <string.h>

typedef struct slicing {
    const mw_mesh *whole;
    cli_members *members;
} slicing;

static mw_status add_slice(const char *on, void *context, mw_error *err) {
    const slicing *self = context;
    cli_members *members = self->members;
    mw_mesh **slices = reallocarray(members->slices, members->count + 1, sizeof *slices);
    if (!slices)
        return MW_FAIL_MEMORY(err);
    members->slices = slices;
    MW_TRY(mw_mesh_slice(self->whole, on, &slices[members->count], err));
    members->count++;
    return MW_OK;
}

static mw_status divide(slicing *self, const char *on, mw_error *err) {
    mw_selection **several = &self->members->several;
    MW_TRY(mw_selection_parse(mw_mesh_get_shape(self->whole), on, several, err));
    if (!mw_selection_count(*several))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "--on selects no member");
    /* One slice keeps its own order and dimensions. */
    if (!on || !strchr(on, '|')) {
        mw_selection_destroy(*several);
        *several = NULL;
        return add_slice(on && strchr(on, '=') ? on : "", self, err);
    }
    return mw_selection_each_slice(*several, add_slice, self, err);
}

mw_status cli_members_find(mw_client *client, const char *name, const char *on,
                           cli_members *members, mw_error *err) {
    mw_mesh *whole;
    *members = (cli_members){0};
    MW_TRY(mw_await_mesh(mw_find(client, name), &whole, err));
    mw_status status = divide(&(slicing){whole, members}, on, err);
    mw_mesh_destroy(whole);
    return status;
}

void cli_members_clear(cli_members *members) {
    for (size_t i = 0; i < members->count; i++)
        mw_mesh_destroy(members->slices[i]);
    free(members->slices);
    mw_selection_destroy(members->several);
}
