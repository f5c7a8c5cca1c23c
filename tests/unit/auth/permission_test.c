#include "auth/permission.h"
#include "fixture.h"
#include "milkweed/v1/agent.pb-c.h"
#include "milkweed/v1/mesh.pb-c.h"

#include <stdio.h>

static mw_status check(const char *method, mw_role role, mw_error *err) {
    return mw_permission_check(mw_permission_find(method), &(mw_identity){.role = role}, err);
}

static void expect(const char *method, bool clients, bool agents) {
    const bool allowed[] = {
        [MW_ROLE_MEMBER] = clients, [MW_ROLE_ADMIN] = clients, [MW_ROLE_AGENT] = agents};
    for (mw_role role = MW_ROLE_NONE; role <= MW_ROLE_AGENT; role++)
        FAILS(allowed[role] ? MW_OK : MW_PERMISSION_DENIED, method, check(method, role, &err));
}

/* The methods come from the .proto, so a new one with no row fails here. */
static void expect_service(const ProtobufCServiceDescriptor *service, bool clients, bool agents) {
    assert_true(service->n_methods > 0);
    for (unsigned i = 0; i < service->n_methods; i++) {
        char method[128];
        snprintf(method, sizeof method, "/milkweed.v1.%s/%s", service->short_name,
                 service->methods[i].name);
        expect(method, clients, agents);
    }
}

static void meshes_are_for_members_and_admins(void **state) {
    (void)state;
    expect_service(&pb__mesh__descriptor, true, false);
}

static void joining_and_relaying_are_for_agents(void **state) {
    (void)state;
    expect_service(&pb__agent__descriptor, false, true);
    expect_service(&pb__peer__descriptor, false, true);
    FAILS(MW_PERMISSION_DENIED, "role admin",
          check("/milkweed.v1.Agent/Join", MW_ROLE_ADMIN, &err));
}

static void health_and_reflection_are_for_any_role(void **state) {
    (void)state;
    expect("/grpc.health.v1.Health/Check", true, true);
    expect("/grpc.health.v1.Health/Watch", true, true);
    expect("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", true, true);
    expect("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", true, true);
}

static void a_method_with_no_row_is_denied_to_all(void **state) {
    (void)state;
    static const char *const methods[] = {"", "/milkweed.v1.Mesh/", "/milkweed.v1.Mesh/CallX"};
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++)
        for (mw_role role = MW_ROLE_NONE; role <= MW_ROLE_AGENT; role++)
            FAILS(MW_PERMISSION_DENIED, mw_role_name(role), check(methods[i], role, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(meshes_are_for_members_and_admins),
        cmocka_unit_test(joining_and_relaying_are_for_agents),
        cmocka_unit_test(health_and_reflection_are_for_any_role),
        cmocka_unit_test(a_method_with_no_row_is_denied_to_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
