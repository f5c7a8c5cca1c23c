#include "fixture.h"

static mw_device device;

void fixture_choose_device(int argc, char **argv) {
    device = rig_choose_device(argc, argv);
}

static int start(void **state, const char *shape, const char *hosts) {
    static fixture f;
    f = (fixture){.mesh = rig_create(shape, hosts, device), .device = device};
    f.scope = mw_scope_create(rig_get_engines(f.mesh));
    *state = &f;
    return 0;
}

int start_one(void **state) {
    return start(state, "gpu=1", "0");
}

int start_two(void **state) {
    return start(state, "gpu=2", "00");
}

int start_four(void **state) {
    return start(state, "host=2,gpu=2", "0011");
}

int stop(void **state) {
    fixture *f = *state;
    while (f->other_count)
        mw_scope_destroy(f->others[--f->other_count]);
    mw_scope_destroy(f->scope);
    rig_destroy(f->mesh);
    return 0;
}

mw_scope *keep_scope(fixture *f, mw_scope *scope) {
    REQUIRE(f->other_count < sizeof f->others / sizeof(mw_scope *));
    return f->others[f->other_count++] = scope;
}

mw_scope *scope_on(fixture *f, const char *slice, uint32_t stream) {
    mw_engines *view = NULL;
    SUCCEEDS(mw_engines_slice(rig_get_engines(f->mesh), slice, &view, &err));
    mw_scope *scope = keep_scope(f, mw_scope_create_on(view, stream));
    mw_engines_destroy(view);
    return scope;
}
