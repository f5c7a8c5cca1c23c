/* The files that an isolating agent reads: its record of uids, and the kernel's lists of cgroups.
 */
#include "server/sandbox/hierarchy.h"
#include "server/sandbox/uids.h"
#include "tests/expect.h"

#include <stdio.h>
#include <unistd.h>

static const mw_uid_range range = {1900080000, 1900080003};

static void put(const char *name, const char *text) {
    FILE *file = fopen(name, "we");
    REQUIRE(file && fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static uint32_t uid_of(const char *tenant) {
    uint32_t uid;
    SUCCEEDS(mw_uids_find("uids", range, tenant, &uid, &err));
    return uid;
}

static void new_tenants_fill_the_gaps_that_the_operator_left(void **state) {
    (void)state;
    put("uids", "red 1900080002\r\n\nblue\t1900080000");
    assert_int_equal(uid_of("green"), 1900080001);
    assert_int_equal(uid_of("re"), 1900080003);
    assert_int_equal(uid_of("blue"), 1900080000);
    assert_int_equal(uid_of("red"), 1900080002);
    assert_int_equal(uid_of("green"), 1900080001);
    FAILS(MW_NO_CAPACITY, "no uid left", mw_uids_find("uids", range, "x", &(uint32_t){0}, &err));
}

static void a_users_uid_is_passed_over(void **state) {
    (void)state;
    put("uids", "");
    FAILS(MW_NO_CAPACITY, "no uid left",
          mw_uids_find("uids", (mw_uid_range){0, 0}, "red", &(uint32_t){0}, &err));
}

static void a_wrong_record_is_refused(void **state) {
    (void)state;
    put("uids", "red 1900080001\nblue 1900080001\n");
    FAILS(MW_INVALID_ARGUMENT, "1900080001 twice", mw_uids_check("uids", range, &err));
    put("uids", "red 1900080001\nblue\n");
    FAILS(MW_INVALID_ARGUMENT, "line 2", mw_uids_check("uids", range, &err));
    put("uids", "red 1000\n");
    FAILS(MW_INVALID_ARGUMENT, "outside --uids", mw_uids_check("uids", range, &err));
}

static void expect_folder(const char *controller, const char *cgroup, const char *folder, bool v2) {
    mw_hierarchy hierarchy;
    SUCCEEDS(mw_hierarchy_find(".", controller, cgroup, &hierarchy, &err));
    assert_string_equal(hierarchy.folder, folder);
    assert_int_equal(hierarchy.v2, v2);
}

static void version_1_comes_first_and_a_container_sees_a_part(void **state) {
    (void)state;
    put("cgroup", "0::/unit\n3:cpuset:/\n2:cpu,cpuacct:/box/a\n1:memory:/box\n");
    put("mountinfo", "1 0 8:1 / / rw - ext4 /dev/a rw\n"
                     "2 1 0:2 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                     "3 1 0:3 /box /cg/cpu rw shared:4 - cgroup cgroup rw,cpu,cpuacct\n"
                     "4 1 0:4 /box /cg/memory rw - cgroup cgroup rw,memory\n"
                     "5 1 0:5 / /cg/unified rw - cgroup2 cgroup2 rw\n");
    expect_folder("cpu", NULL, "/cg/cpu/a", false);
    expect_folder("memory", NULL, "/cg/memory", false);
    expect_folder("pids", NULL, "/cg/unified/unit", true);
    expect_folder("pids", "/", "/cg/unified", true);
    FAILS(MW_UNSUPPORTED, "memory is not mounted for /boxes",
          mw_hierarchy_find(".", "memory", "/boxes", &(mw_hierarchy){0}, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_tenants_fill_the_gaps_that_the_operator_left),
        cmocka_unit_test(a_users_uid_is_passed_over),
        cmocka_unit_test(a_wrong_record_is_refused),
        cmocka_unit_test(version_1_comes_first_and_a_container_sees_a_part),
    };
    char folder[] = "/tmp/milkweed-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink("uids");
    unlink("cgroup");
    unlink("mountinfo");
    return failures || rmdir(folder) != 0;
}
