/* Files that are cut, scrambled, or not tensor files at all. The sanitizers watch the reads. */
#include "tests/random.h"
#include "tests/unit/files/fixture.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    GOOD_FILES = 3,
    MUTATIONS = 3000,
};

static const char elements[48] = "the elements of a sample, whatever their dtype";

static mw_vector make_good_file(int which) {
    if (which == 0)
        put_npy_version(1, 16, "{'descr': '<f8', 'fortran_order': False, 'shape': (2L, 3L), }",
                        elements, sizeof elements);
    else if (which == 1)
        put_npy_version(3, 16, "{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3, 4)}",
                        elements, sizeof elements);
    else
        put_safetensors("{\"__metadata__\":{\"k\":\"\\u00e9\"},"
                        "\"a\":{\"dtype\":\"F32\",\"shape\":[2,5],\"data_offsets\":[8,48]},"
                        "\"b\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[4,8]},"
                        "\"c\":{\"dtype\":\"I64\",\"shape\":[7,0],\"data_offsets\":[4,4]},"
                        "\"d\":{\"dtype\":\"BOOL\",\"shape\":[4],\"data_offsets\":[0,4]}} ",
                        elements, sizeof elements);
    mw_tensor_file_destroy(open_file(SAMPLE));
    return get_bytes(SAMPLE);
}

static void every_truncation_is_called_one(void **state) {
    (void)state;
    for (int which = 0; which < GOOD_FILES; which++) {
        mw_vector good = make_good_file(which);
        for (size_t size = 0; size < good.size; size++) {
            put_bytes(SAMPLE, good.data, size);
            expect_refusal(MW_INVALID_ARGUMENT, size ? "truncated" : "empty");
        }
        mw_vector_clear(&good);
    }
}

static void mutate(uint8_t *bytes, size_t size) {
    static const char likely[] = "0123456789-,:'\"\\()[]{}<>L ";
    uint8_t *byte = &bytes[random_below((uint32_t)(size - sizeof elements))];
    if (random_below(4) == 0)
        *byte = (uint8_t)random_below(256);
    else if (random_below(3) == 0)
        *byte = bytes[random_below((uint32_t)size)];
    else
        *byte = (uint8_t)likely[random_below(sizeof likely)];
}

/* Whatever opens must be readable, into memory of exactly the size that it declares. */
static void read_everything(mw_tensor_file *file, size_t file_size) {
    for (size_t i = 0; i < mw_tensor_file_count(file); i++) {
        mw_array array;
        size_t bytes;
        mw_status status = mw_tensor_file_describe(file, i, &array, NULL);
        if (status == MW_UNSUPPORTED)
            continue;
        assert_int_equal(status, MW_OK);
        SUCCEEDS(mw_array_bytes(&array, &bytes, &err));
        REQUIRE(bytes <= file_size);
        void *data = bytes ? malloc(bytes) : NULL;
        int64_t count = (int64_t)(bytes / mw_dtype_size(array.dtype));
        SUCCEEDS(mw_tensor_file_read(file, i, 0, count, data, &err));
        free(data);
    }
}

static bool try_mutant(const mw_vector *good) {
    uint8_t bytes[512];
    REQUIRE(good->size <= sizeof bytes);
    memcpy(bytes, good->data, good->size);
    for (uint32_t changes = 1 + random_below(3); changes > 0; changes--)
        mutate(bytes, good->size);
    put_bytes(SAMPLE, bytes, good->size);
    mw_tensor_file *file;
    mw_error error;
    mw_status status = mw_tensor_file_open(SAMPLE, &file, &error);
    if (status == MW_OK)
        read_everything(file, good->size);
    else if ((status != MW_INVALID_ARGUMENT && status != MW_UNSUPPORTED) ||
             !strstr(error.message, "cannot read " SAMPLE ": "))
        FAIL_TEST("%s: %s", mw_status_name(status), error.message);
    mw_tensor_file_destroy(file);
    return status == MW_OK;
}

static void a_mutated_header_is_refused_or_read_within_bounds(void **state) {
    (void)state;
    seed_random();
    for (int which = 0; which < GOOD_FILES; which++) {
        mw_vector good = make_good_file(which);
        int opened = 0;
        for (int round = 0; round < MUTATIONS; round++)
            opened += try_mutant(&good);
        assert_in_range(opened, 1, MUTATIONS / 2);
        mw_vector_clear(&good);
    }
}

static void says_what_a_file_of_another_kind_is(void **state) {
    (void)state;
    static const struct {
        char start[48];
        const char *words;
    } cases[] = {
        {"version https://git-lfs.github.com/spec/v1\noid ", "git lfs pull"},
        {"PK\3\4\x14\0\0\0\0\0", "unzip an .npz"},
        {"PK\3\4\0\0\10\10\0\0", "PyTorch"},
        {"PK\5\6", "an .npz with no arrays"},
        {"\x80\4\x95\x9a\0\0\0\0\0\0\0\x8c", "pickle"},
        {"\x80\2\x8a\nl\xfc\x9c", "pickle"},
        {"\x1f\x8b\10", "gzip"},
        {"<!DOCTYPE html>", "web page"},
        {"{\n  \"metadata\": {", "checkpoint's index"},
        {"1.0,2.0,3.0\n", "neither a .npy nor a .safetensors"},
        {"", "neither a .npy nor a .safetensors"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_bytes(SAMPLE, cases[i].start, sizeof cases[i].start);
        expect_refusal(MW_INVALID_ARGUMENT, cases[i].words);
    }
}

static void refuses_what_is_not_a_file(void **state) {
    (void)state;
    expect_refusal(MW_IO_ERROR, "No such file");
    REQUIRE(mkdir(SAMPLE, 0700) == 0);
    expect_refusal(MW_INVALID_ARGUMENT, "it is a folder");
    REQUIRE(rmdir(SAMPLE) == 0 && mkfifo(SAMPLE, 0600) == 0);
    expect_refusal(MW_INVALID_ARGUMENT, "it is a pipe");
}

static void notices_a_file_that_shrinks_while_it_is_open(void **state) {
    (void)state;
    for (int which = 0; which < GOOD_FILES; which++) {
        mw_value *value;
        mw_vector good = make_good_file(which);
        mw_tensor_file *file = open_file(SAMPLE);
        REQUIRE(truncate(SAMPLE, (off_t)good.size - 1) == 0);
        FAILS(MW_IO_ERROR, SAMPLE ": it shrank", mw_tensor_file_read_value(file, 0, &value, &err));
        assert_null(value);
        mw_tensor_file_destroy(file);
        mw_vector_clear(&good);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_TEST(every_truncation_is_called_one),
        FILE_TEST(a_mutated_header_is_refused_or_read_within_bounds),
        FILE_TEST(says_what_a_file_of_another_kind_is),
        FILE_TEST(refuses_what_is_not_a_file),
        FILE_TEST(notices_a_file_that_shrinks_while_it_is_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
