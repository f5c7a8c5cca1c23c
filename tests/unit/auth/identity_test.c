#include "fixture.h"

#include <stdio.h>
#include <string.h>

static mw_identity identity;

static mw_status parse(const char *uri, mw_error *err) {
    return mw_identity_parse(uri, strlen(uri), &identity, err);
}

static void each_role_is_read_and_written_back(void **state) {
    (void)state;
    static const struct {
        const char *uri;
        mw_identity identity;
    } cases[] = {
        {"milkweed://lab/member/alice", {.tenant = "lab", .name = "alice", .role = MW_ROLE_MEMBER}},
        {"milkweed://admin/admin/root", {.tenant = "admin", .name = "root", .role = MW_ROLE_ADMIN}},
        {"milkweed://cluster/agent/gpu-7.a",
         {.tenant = "cluster", .name = "gpu-7.a", .role = MW_ROLE_AGENT}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        SUCCEEDS(parse(cases[i].uri, &err));
        assert_memory_equal(&identity, &cases[i].identity, sizeof identity);
        assert_string_equal(mw_identity_format(&identity, (char[MW_IDENTITY_URI_MAX]){0}),
                            cases[i].uri);
    }
}

static void a_role_outside_its_tenant_is_refused(void **state) {
    (void)state;
    FAILS(MW_UNAUTHENTICATED, "tenant \"cluster\" alone", parse("milkweed://lab/agent/h", &err));
    FAILS(MW_UNAUTHENTICATED, "tenant \"admin\" alone", parse("milkweed://lab/admin/a", &err));
    FAILS(MW_UNAUTHENTICATED, "tenant \"cluster\" alone", parse("milkweed://admin/agent/a", &err));
    FAILS(MW_UNAUTHENTICATED, "reserved for admins", parse("milkweed://admin/member/a", &err));
    FAILS(MW_UNAUTHENTICATED, "reserved for agents", parse("milkweed://cluster/member/a", &err));
}

static void a_malformed_uri_leaves_no_role(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "TENANT/ROLE/NAME"},
        {"spiffe://a.b/lab/member/alice", "TENANT/ROLE/NAME"},
        {"milkweed://lab/member", "TENANT/ROLE/NAME"},
        {"milkweed:///member/alice", "tenant name is empty"},
        {"milkweed://lab/member/", "member name is empty"},
        {"milkweed://lab/none/alice", "not member, viewer, admin or agent"},
        {"milkweed://lab/Member/alice", "not member, viewer, admin or agent"},
        {"milkweed://lab/member/alice/more", "not allowed"},
        {"milkweed://../member/alice", "not allowed"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        SUCCEEDS(parse("milkweed://admin/admin/root", &err));
        FAILS(MW_UNAUTHENTICATED, cases[i][1], parse(cases[i][0], &err));
        assert_int_equal(identity.role, MW_ROLE_NONE);
    }
}

static void exactly_the_given_bytes_count(void **state) {
    (void)state;
    static const char uri[] = "milkweed://admin/admin/root\0.example";
    FAILS(MW_UNAUTHENTICATED, "NUL", mw_identity_parse(uri, sizeof uri - 1, &identity, &err));
    SUCCEEDS(mw_identity_parse(uri, strlen(uri) - 2, &identity, &err));
    assert_string_equal(identity.name, "ro");
}

static void the_longest_names_fit_and_longer_ones_do_not(void **state) {
    (void)state;
    char uri[1024];
    snprintf(uri, sizeof uri, "milkweed://%0*d/member/%0*d", MW_NAME_MAX, 1, MW_NAME_MAX, 2);
    SUCCEEDS(parse(uri, &err));
    assert_string_equal(mw_identity_format(&identity, (char[MW_IDENTITY_URI_MAX]){0}), uri);
    snprintf(uri, sizeof uri, "milkweed://lab/member/%0*d", MW_NAME_MAX + 1, 2);
    FAILS(MW_UNAUTHENTICATED, "not allowed", parse(uri, &err));
    snprintf(uri, sizeof uri, "milkweed://lab/member/%0900d", 2);
    FAILS(MW_UNAUTHENTICATED, "too long", parse(uri, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_role_is_read_and_written_back),
        cmocka_unit_test(a_role_outside_its_tenant_is_refused),
        cmocka_unit_test(a_malformed_uri_leaves_no_role),
        cmocka_unit_test(exactly_the_given_bytes_count),
        cmocka_unit_test(the_longest_names_fit_and_longer_ones_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
