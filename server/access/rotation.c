#include "server/access/rotation.h"

#include <string.h>

static const char *get_file(void *context, size_t index) {
    const mw_rotation *self = context;
    return index < sizeof self->files / sizeof *self->files ? self->files[index] : NULL;
}

static mw_status check_holder(const mw_rotation *self, const mw_identity *holder, mw_error *err) {
    const mw_identity *old = &self->credentials.identity;
    if (self->of_service && holder->role != MW_ROLE_NONE)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "%s is the certificate of the %s \"%s\", not a service's: make one with "
                       "`milkweed cert service`",
                       self->files[1], mw_role_name(holder->role), holder->name);
    if (self->credentials.key &&
        (holder->role != old->role || strcmp(holder->name, old->name) != 0))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is no longer for the %s \"%s\"",
                       self->files[1], mw_role_name(old->role), old->name);
    return MW_OK;
}

static mw_status load(void *context, mw_error *err) {
    mw_rotation *self = context;
    mw_credentials fresh;
    MW_TRY(mw_credentials_load(&fresh, self->files[0], self->files[1], self->files[2], err));
    if (check_holder(self, &fresh.identity, err) != MW_OK) {
        mw_credentials_clear(&fresh);
        return MW_INVALID_ARGUMENT;
    }
    fresh.revoked = self->credentials.revoked;
    fresh.version = self->credentials.version + 1;
    mw_credentials_clear(&self->credentials);
    self->credentials = fresh;
    return self->changed ? self->changed(self->context, err) : MW_OK;
}

mw_status mw_rotation_start(mw_rotation *self, mw_loop *loop, mw_error *err) {
    self->reloader = (mw_reloader){.get_file = get_file,
                                   .load = load,
                                   .context = self,
                                   .what = self->of_service ? "the service's certificates"
                                                            : "the agent's certificates"};
    return mw_reloader_start(&self->reloader, loop, err);
}

void mw_rotation_clear(mw_rotation *self) {
    mw_reloader_stop(&self->reloader);
    mw_credentials_clear(&self->credentials);
}
