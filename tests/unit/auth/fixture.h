/* A scratch folder of certificates, which is the working directory while a test runs. */
#ifndef MW_TESTS_AUTH_FIXTURE_H
#define MW_TESTS_AUTH_FIXTURE_H

#include "auth/certificate.h"
#include "auth/credentials.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define FILES(stem) (&(mw_key_files){stem ".pem", stem ".key"})

/* The folder starts with `ca`; `service`, for 127.0.0.1 alone; and `alice`, a member of `lab`. */
int enter_folder(void **state);
int leave_folder(void **state);
#define TEST_IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

void make_member(const mw_key_files *files, const mw_key_files *ca, int64_t lifetime);

/* Replaces the file. */
void write_text(const char *path, const char *text);

/* The caller frees the text. */
char *read_text(const char *path);

/* These pass `&err` as the error, and print its message if it is not what was expected. */
extern mw_error err;
#define assert_ok(call) check_status((call), MW_OK, "", __FILE__, __LINE__)
#define assert_fails(call, code, words) check_status((call), (code), (words), __FILE__, __LINE__)
void check_status(mw_status status, mw_status code, const char *words, const char *file, int line);

#endif
