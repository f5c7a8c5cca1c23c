/* No description of a folder that passes its check leads out of the folder. */
#include "api/folder.h"
#include "tests/expect.h"

/* Each is a path, with "/" after a folder's and ">TARGET" after a link's. */
static mw_status check(mw_error *err, const char *const *descriptions) {
    char texts[8][2048];
    Pb__Entry entries[8], *pointers[8];
    Pb__Folder folder = PB__FOLDER__INIT;
    folder.entries = pointers;
    for (size_t i = 0; descriptions[i]; i = ++folder.n_entries) {
        char *last = stpcpy(texts[i], descriptions[i]) - 1;
        char *arrow = strchr(texts[i], '>');
        pb__entry__init(pointers[i] = &entries[i]);
        entries[i].path = texts[i];
        entries[i].kind = PB__ENTRY_KIND__ENTRY_KIND_FILE;
        entries[i].digest = (ProtobufCBinaryData){MW_FILE_DIGEST_SIZE, (uint8_t *)texts[i]};
        if (arrow) {
            *arrow = '\0';
            entries[i].kind = PB__ENTRY_KIND__ENTRY_KIND_LINK;
            entries[i].target = arrow + 1;
        } else if (*texts[i] && *last == '/') {
            *last = '\0';
            entries[i].kind = PB__ENTRY_KIND__ENTRY_KIND_FOLDER;
        }
    }
    return mw_folder_check(&folder, err);
}

#define CHECK(...) check(&err, (const char *const[]){__VA_ARGS__, NULL})

static void ordinary_folders_pass(void **state) {
    (void)state;
    SUCCEEDS(CHECK(NULL));
    SUCCEEDS(CHECK("...", "..a", "a/", "a.c", "a/b/", "a/b/c", "a0"));
    SUCCEEDS(CHECK("a/", "a/b/", "a/b/up>../../c/d", "a/self>./", "a/top>./..", "c>a//b/"));
}

static void paths_that_could_escape_are_refused(void **state) {
    (void)state;
    static const char *const paths[] = {"", "/etc/x", "..", "../x", "a/../../x", "./x", "a//x"};
    char long_name[300] = "";
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        FAILS(MW_INVALID_ARGUMENT, "is absolute, or", CHECK(paths[i]));
    FAILS(MW_INVALID_ARGUMENT, "too long", CHECK(memset(long_name, 'x', sizeof long_name - 1)));
    FAILS(MW_INVALID_ARGUMENT, "not listed as a folder", CHECK("a>b", "a/x"));
    FAILS(MW_INVALID_ARGUMENT, "not listed as a folder", CHECK("a/x", "ab/"));
    FAILS(MW_INVALID_ARGUMENT, "twice", CHECK("a/", "a>b"));
    FAILS(MW_INVALID_ARGUMENT, "out of order", CHECK("b", "a"));
}

static void links_that_could_escape_are_refused(void **state) {
    (void)state;
    FAILS(MW_INVALID_ARGUMENT, "may lead out", CHECK("x>/etc"));
    FAILS(MW_INVALID_ARGUMENT, "may lead out", CHECK("x>"));
    FAILS(MW_INVALID_ARGUMENT, "may lead out", CHECK("x>.."));
    FAILS(MW_INVALID_ARGUMENT, "may lead out", CHECK("a/", "a/x>../.././a"));
    FAILS(MW_INVALID_ARGUMENT, "may lead out", CHECK("a/", "a/top>..", "a/x>top/.."));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_folders_pass),
        cmocka_unit_test(paths_that_could_escape_are_refused),
        cmocka_unit_test(links_that_could_escape_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
