/* Files made by hand, in a scratch folder that is each test's working folder. */
#ifndef MW_TESTS_FILES_FIXTURE_H
#define MW_TESTS_FILES_FIXTURE_H

#include "api/vector.h"
#include "tests/expect.h"
#include "tests/unit/files/disk.h"

#include <milkweed/tensor_file.h>

/* It has no extension, as a reader must go by the contents. */
#define SAMPLE "sample"

#define FILE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
int enter_scratch(void **state);
int leave_scratch(void **state);

/* How many files the folder has, hidden ones too. */
size_t count_files(void);

void put_bytes(const char *path, const void *data, size_t size);
mw_vector get_bytes(const char *path);

/* These write SAMPLE, and give the size of all before the elements. NULL data makes a hole. */
size_t put_npy_version(int version, size_t alignment, const char *dictionary, const void *data,
                       size_t size);
size_t put_npy(const char *dictionary, const void *data, size_t size);
size_t put_safetensors(const char *json, const void *data, size_t size);

mw_tensor_file *open_file(const char *path);

/* Opening SAMPLE must fail so, with a message that names it. */
void expect_refusal(mw_status status, const char *words);

void expect_tensor(const char *path, const char *name, mw_array expected);

#endif
