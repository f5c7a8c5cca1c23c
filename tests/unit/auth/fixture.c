#include "fixture.h"

#include "auth/file.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

void make_member(const mw_key_files *files, const mw_key_files *ca, int64_t lifetime) {
    mw_identity alice = {.tenant = "lab", .name = "alice", .role = MW_ROLE_MEMBER};
    SUCCEEDS(mw_certificate_make_identity(files, ca, &alice, lifetime, &err));
}

int enter_folder(void **state) {
    char folder[] = "/tmp/milkweed-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    *state = strdup(folder);
    SUCCEEDS(mw_certificate_make_ca(FILES("ca"), MW_DAY, &err));
    SUCCEEDS(mw_certificate_make_service(FILES("service"), FILES("ca"),
                                         (const char *[]){"127.0.0.1"}, 1, MW_DAY, &err));
    make_member(FILES("alice"), FILES("ca"), MW_DAY);
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    (void)info, (void)type, (void)walk;
    return remove(path);
}

int leave_folder(void **state) {
    int failed = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return failed;
}

void write_text(const char *path, const char *text) {
    unlink(path);
    SUCCEEDS(mw_file_create(path, 0600, text, strlen(text), &err));
}

char *read_text(const char *path) {
    mw_vector text = {0};
    SUCCEEDS(mw_file_read("the file", path, SIZE_MAX / 2, &text, &err));
    mw_vector_append(&text, "", 1);
    return (char *)text.data;
}
