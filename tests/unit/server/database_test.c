/* Opening, migrating and refusing the service's state. */
#include "auth/file.h"
#include "server/database/database.h"
#include "tests/expect.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const steps[] = {
    "CREATE TABLE notes (text TEXT)",
    "ALTER TABLE notes ADD COLUMN size INTEGER; UPDATE notes SET size = length(text)",
    "DELETE FROM notes; this is no SQL",
};

static char path[64], log_path[80];

static int make_path(void **unused) {
    (void)unused;
    snprintf(path, sizeof path, "/tmp/milkweed-state-XXXXXX");
    close(mkstemp(path));
    snprintf(log_path, sizeof log_path, "%s-wal", path);
    return unlink(path);
}

static int remove_files(void **unused) {
    char index[80];
    (void)unused;
    snprintf(index, sizeof index, "%s-shm", path);
    unlink(index);
    unlink(log_path);
    return unlink(path);
}

static mw_status open_at(int version, mw_database **database, mw_error *err) {
    return mw_database_open(database, path, &(mw_schema){steps, version}, err);
}

static mw_database *write_notes(int version, int count) {
    mw_database *database;
    SUCCEEDS(open_at(version, &database, &err));
    while (count--)
        SUCCEEDS(mw_database_write(database, &err, "INSERT INTO notes (text) VALUES (?)", "s",
                                   "'); --"));
    return database;
}

static mw_status add(void *sum, sqlite3_stmt *row, mw_error *err) {
    (void)err;
    *(uint64_t *)sum += mw_row_number(row, 0);
    return MW_OK;
}

static uint64_t total_size(void) {
    uint64_t sum = 0;
    mw_database *database = write_notes(2, 0);
    SUCCEEDS(mw_database_read(database, add, &sum, &err, "SELECT size FROM notes", ""));
    mw_database_close(database);
    return sum;
}

static mw_vector contents(void) {
    mw_vector bytes = {0};
    SUCCEEDS(mw_file_read("the state", path, 1 << 24, &bytes, &err));
    return bytes;
}

static void expect_refusal(int version, mw_status code, const char *words) {
    mw_vector before = contents();
    FAILS(code, words, open_at(version, &(mw_database *){NULL}, &err));
    mw_vector after = contents();
    REQUIRE(before.size == after.size && memcmp(before.data, after.data, after.size) == 0);
    mw_vector_clear(&before);
    mw_vector_clear(&after);
}

static void an_older_file_is_migrated_by_all_steps_or_none(void **unused) {
    struct stat status;
    (void)unused;
    mw_database_close(write_notes(1, 2));
    REQUIRE(stat(path, &status) == 0 && (status.st_mode & 0777) == 0600);
    expect_refusal(3, MW_IO_ERROR, "syntax error");
    mw_database_close(write_notes(1, 1));
    assert_int_equal(total_size(), 18);
}

/* Its log has what the file lacks. */
static void what_a_killed_process_wrote_is_kept_and_a_newer_file_is_not_touched(void **unused) {
    int status;
    (void)unused;
    pid_t writer = fork();
    if (writer == 0) {
        mw_database_note(write_notes(2, 3), "UPDATE notes SET size = ?", "i", INT64_C(5));
        _exit(0);
    }
    REQUIRE(waitpid(writer, &status, 0) == writer && status == 0 && access(log_path, F_OK) == 0);
    expect_refusal(1, MW_UNSUPPORTED, "version 2, and this one reads up to 1");
    assert_int_equal(total_size(), 15);
}

static void overwrite(off_t offset, size_t size) {
    char junk[4096];
    int file = open(path, O_WRONLY | O_CLOEXEC);
    REQUIRE(pwrite(file, memset(junk, 0x5a, size), size, offset) == (ssize_t)size);
    close(file);
}

static void a_damaged_file_is_not_touched(void **unused) {
    (void)unused;
    mw_database_close(write_notes(2, 2000));
    overwrite(3 * 4096, 4096);
    expect_refusal(2, MW_IO_ERROR, "damaged");
    assert_int_equal(truncate(path, 5000), 0);
    expect_refusal(2, MW_IO_ERROR, "damaged");
    overwrite(0, 100);
    expect_refusal(2, MW_IO_ERROR, "restore a backup");
}

static void a_file_that_is_foreign_or_in_use_is_refused(void **unused) {
    sqlite3 *other;
    (void)unused;
    mw_database *database = write_notes(1, 0);
    FAILS(MW_ALREADY_EXISTS, "another service", open_at(1, &(mw_database *){NULL}, &err));
    mw_database_close(database);
    REQUIRE(sqlite3_open(path, &other) == SQLITE_OK &&
            sqlite3_exec(other, "PRAGMA application_id = 7", NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(other);
    expect_refusal(1, MW_INVALID_ARGUMENT, "another program's");
}

#define WITH_PATH(test) cmocka_unit_test_setup_teardown(test, make_path, remove_files)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_PATH(an_older_file_is_migrated_by_all_steps_or_none),
        WITH_PATH(what_a_killed_process_wrote_is_kept_and_a_newer_file_is_not_touched),
        WITH_PATH(a_damaged_file_is_not_touched),
        WITH_PATH(a_file_that_is_foreign_or_in_use_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
