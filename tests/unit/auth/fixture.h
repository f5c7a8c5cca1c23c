/* A scratch folder of certificates, which is the working directory while a test runs. */
#ifndef MW_TESTS_AUTH_FIXTURE_H
#define MW_TESTS_AUTH_FIXTURE_H

#include "auth/certificate.h"
#include "auth/credentials.h"
#include "tests/expect.h"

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

#endif
