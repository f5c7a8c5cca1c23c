#include "api/files/coverage.h"
#include "tests/random.h"
#include "tests/unit/files/fixture.h"

#include <sys/stat.h>
#include <unistd.h>

#define NPY "out.npy"
#define SAFE "out.safetensors"

static const int32_t six[] = {1, 2, 3, 4, 5, 6};
static const mw_named_array old = {"m", {MW_INT32, 2, {2, 3}, six}};

static mw_tensor_writer *create_writer(const char *path, mw_array array) {
    mw_tensor_writer *writer;
    SUCCEEDS(mw_tensor_writer_create(path, &(mw_named_array){"m", array}, 1, NULL, &writer, &err));
    return writer;
}

static void expect_same_as_sample(const char *path) {
    mw_vector written = get_bytes(path), expected = get_bytes(SAMPLE);
    assert_int_equal(written.size, expected.size);
    assert_memory_equal(written.data, expected.data, expected.size);
    mw_vector_clear(&written);
    mw_vector_clear(&expected);
}

static void writes_a_npy_as_its_specification_has_it(void **state) {
    (void)state;
    SUCCEEDS(mw_tensor_file_save(NPY, &old, 1, NULL, &err));
    put_npy("{'descr': '<i4', 'fortran_order': False, 'shape': (2, 3), }", six, sizeof six);
    expect_same_as_sample(NPY);
    const mw_named_array flags = {NULL, {MW_BOOL8, 1, {3}, "\0\1\x80"}};
    SUCCEEDS(mw_tensor_file_save("OUT.NPY", &flags, 1, NULL, &err));
    put_npy("{'descr': '|b1', 'fortran_order': False, 'shape': (3,), }", "\0\1\1", 3);
    expect_same_as_sample("OUT.NPY");
}

static void keeps_the_order_of_tensors_and_aligns_each(void **state) {
    (void)state;
    const mw_named_array tensors[] = {{"é", {MW_UINT8, 1, {3}, "abc"}},
                                      {"h", {MW_BFLOAT16, 0, {0}, "hh"}},
                                      {"none", {MW_FLOAT32, 1, {0}, NULL}},
                                      {"long", {MW_INT64, 1, {1}, "01234567"}}};
    mw_value *metadata;
    SUCCEEDS(mw_value_create(&metadata, &err, "{format: s}", "pt"));
    SUCCEEDS(mw_tensor_file_save(SAFE, tensors, 4, metadata, &err));
    mw_value_destroy(metadata);
    size_t header_size =
        put_safetensors("{\"__metadata__\":{\"format\":\"pt\"},"
                        "\"é\":{\"dtype\":\"U8\",\"shape\":[3],\"data_offsets\":[10,13]},"
                        "\"h\":{\"dtype\":\"BF16\",\"shape\":[],\"data_offsets\":[8,10]},"
                        "\"none\":{\"dtype\":\"F32\",\"shape\":[0],\"data_offsets\":[8,8]},"
                        "\"long\":{\"dtype\":\"I64\",\"shape\":[1],\"data_offsets\":[0,8]}}   ",
                        "01234567hhabc", 13);
    assert_int_equal(header_size % 8, 0);
    expect_same_as_sample(SAFE);
}

static void finishes_exactly_when_random_ranges_have_covered_everything(void **state) {
    (void)state;
    enum {
        COUNT = 3000
    };
    static int32_t data[COUNT];
    static bool written[COUNT];
    seed_random();
    mw_array array = {MW_INT32, 1, {COUNT}, data};
    mw_tensor_writer *writer = create_writer(NPY, array);
    for (int round = 0; memchr(written, 0, COUNT); round++) {
        if (round > 1000 || round % 300 == 0)
            FAILS(MW_INVALID_ARGUMENT, "unwritten", mw_tensor_writer_finish(writer, &err));
        int64_t first = random_below(COUNT), count = random_below(6);
        count = count < COUNT - first ? count : COUNT - first;
        for (int64_t i = first; i < first + count; i++) {
            data[i] = round;
            written[i] = true;
        }
        SUCCEEDS(mw_tensor_writer_write(writer, 0, first, count, data + first, &err));
    }
    assert_int_not_equal(access(NPY, F_OK), 0);
    SUCCEEDS(mw_tensor_writer_finish(writer, &err));
    FAILS(MW_INVALID_ARGUMENT, "finished", mw_tensor_writer_write(writer, 0, 0, 1, six, &err));
    FAILS(MW_INVALID_ARGUMENT, "finished", mw_tensor_writer_finish(writer, &err));
    mw_tensor_writer_destroy(writer);
    expect_tensor(NPY, NULL, array);
    assert_int_equal(count_files(), 1);
}

static void names_the_first_gap_even_past_four_gibibytes(void **state) {
    (void)state;
    const int64_t count = (int64_t)5 << 30;
    char last[4];
    mw_tensor_writer *writer = create_writer(SAFE, (mw_array){MW_UINT8, 1, {count}, NULL});
    SUCCEEDS(mw_tensor_writer_write(writer, 0, count - 4, 4, "last", &err));
    SUCCEEDS(mw_tensor_writer_write(writer, 0, 0, 5, "first", &err));
    FAILS(MW_INVALID_ARGUMENT, "outside", mw_tensor_writer_write(writer, 0, count, 1, "x", &err));
    FAILS(MW_INVALID_ARGUMENT, SAFE ": elements 5 to 5368709115 of tensor \"m\" are unwritten",
          mw_tensor_writer_finish(writer, &err));
    mw_tensor_file *draft = open_file(mw_tensor_writer_get_draft(writer));
    SUCCEEDS(mw_tensor_file_read(draft, 0, count - 4, 4, last, &err));
    assert_memory_equal(last, "last", 4);
    mw_tensor_file_destroy(draft);
    mw_tensor_writer_destroy(writer);
    assert_int_equal(count_files(), 0);
}

static void the_record_of_writes_grows_only_with_its_gaps_and_to_a_limit(void **state) {
    (void)state;
    mw_coverage coverage = {0};
    for (int64_t end = 100000; end > 0; end--)
        SUCCEEDS(mw_coverage_add(&coverage, (mw_stretch){end - 1, end}, &err));
    assert_in_range(coverage.capacity, 1, 64);
    mw_coverage_clear(&coverage);
    int64_t added = 0;
    while (mw_coverage_add(&coverage, (mw_stretch){2 * added, 2 * added + 1}, NULL) == MW_OK)
        REQUIRE(++added <= 2 * MW_WRITTEN_STRETCHES_MAX);
    REQUIRE(added >= MW_WRITTEN_STRETCHES_MAX);
    mw_coverage_clear(&coverage);
}

static void a_failing_disk_leaves_the_old_file_whole(void **state) {
    (void)state;
    const mw_named_array new = {"m", {MW_UINT8, 1, {3}, "new"}};
    SUCCEEDS(mw_tensor_file_save(SAFE, &old, 1, NULL, &err));
    mw_tensor_writer *writer = create_writer(SAFE, new.array);
    SUCCEEDS(mw_tensor_writer_write(writer, 0, 0, 3, "new", &err));
    disk.full = true;
    FAILS(MW_IO_ERROR, SAFE ": No space left", mw_tensor_writer_write(writer, 0, 0, 1, "N", &err));
    FAILS(MW_IO_ERROR, SAFE ": No space left", mw_tensor_file_save(SAFE, &new, 1, NULL, &err));
    disk.full = false;
    FAILS(MW_IO_ERROR, "an earlier write", mw_tensor_writer_finish(writer, &err));
    mw_tensor_writer_destroy(writer);
    disk.flush_fails = true;
    FAILS(MW_IO_ERROR, SAFE ": Input/output", mw_tensor_file_save(SAFE, &new, 1, NULL, &err));
    expect_tensor(SAFE, "m", old.array);
    assert_int_equal(count_files(), 1);

    disk = (test_disk){.stutters = true};
    SUCCEEDS(mw_tensor_file_save(SAFE, &new, 1, NULL, &err));
    expect_tensor(SAFE, "m", new.array);
}

static mode_t mode_after_saving(const char *path) {
    struct stat facts;
    SUCCEEDS(mw_tensor_file_save(path, &old, 1, NULL, &err));
    REQUIRE(lstat(path, &facts) == 0);
    return facts.st_mode;
}

static void respects_the_umask_private_files_and_the_targets_of_links(void **state) {
    (void)state;
    umask(022);
    assert_int_equal(mode_after_saving(NPY), S_IFREG | 0644);
    REQUIRE(chmod(NPY, 0600) == 0);
    assert_int_equal(mode_after_saving(NPY), S_IFREG | 0600);
    REQUIRE(symlink(NPY, SAFE) == 0);
    assert_true(S_ISREG(mode_after_saving(SAFE)));
    expect_tensor(NPY, "", old.array);
}

static void a_change_of_working_folder_does_not_move_the_file(void **state) {
    (void)state;
    mw_tensor_writer *writer = create_writer(NPY, old.array);
    REQUIRE(mkdir("inner", 0700) == 0 && chdir("inner") == 0);
    SUCCEEDS(mw_tensor_writer_write(writer, 0, 0, 6, six, &err));
    SUCCEEDS(mw_tensor_writer_finish(writer, &err));
    mw_tensor_writer_destroy(writer);
    expect_tensor("../" NPY, NULL, old.array);
}

static void refuses_bad_declarations_and_leaves_nothing(void **state) {
    (void)state;
    const mw_array vast = {MW_INT64, 1, {INT64_MAX / 8}, six};
    const struct {
        const char *path;
        size_t count;
        mw_named_array tensors[2];
        mw_status status;
        const char *words;
    } cases[] = {
        {"out.npz", 1, {old}, MW_INVALID_ARGUMENT, "must end in .npy or .safetensors"},
        {"out", 1, {old}, MW_INVALID_ARGUMENT, "must end in"},
        {"absent/" NPY, 1, {old}, MW_IO_ERROR, "cannot write absent/out.npy: No such file"},
        {"folder.npy", 1, {old}, MW_INVALID_ARGUMENT, "it is a folder"},
        {NPY, 2, {old, old}, MW_UNSUPPORTED, "one tensor, not 2"},
        {NPY, 1, {{"", {MW_BFLOAT16, 0, {0}, six}}}, MW_UNSUPPORTED, "cannot hold bfloat16"},
        {NPY, 1, {{"", {MW_INT32, 1, {-1}, six}}}, MW_WRONG_SHAPE, "tensor number 0: size -1"},
        {NPY, 1, {{"", {0, 0, {0}, six}}}, MW_WRONG_DTYPE, "not a dtype"},
        {NPY, 1, {{"", {MW_INT32, 0, {0}, NULL}}}, MW_INVALID_ARGUMENT, "NULL"},
        {SAFE, 2, {old, old}, MW_INVALID_ARGUMENT, "two tensors have the name \"m\""},
        {SAFE, 2, {{"a", vast}, {"b", vast}}, MW_TOO_LARGE, "more bytes than a file"},
        {SAFE, 1, {{NULL, old.array}}, MW_INVALID_ARGUMENT, "needs a name"},
        {SAFE, 1, {{"\xff", old.array}}, MW_INVALID_ARGUMENT, "not UTF-8"},
        {SAFE, 1, {{"__metadata__", old.array}}, MW_INVALID_ARGUMENT, "the format's own"},
    };
    REQUIRE(mkdir("folder.npy", 0700) == 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        FAILS(cases[i].status, cases[i].words,
              mw_tensor_file_save(cases[i].path, cases[i].tensors, cases[i].count, NULL, &err));
    mw_value *metadata;
    SUCCEEDS(mw_value_create(&metadata, &err, "{step: i}", 7));
    FAILS(MW_UNSUPPORTED, "no metadata", mw_tensor_file_save(NPY, &old, 1, metadata, &err));
    FAILS(MW_INVALID_ARGUMENT, "\"step\" is not a string",
          mw_tensor_file_save(SAFE, &old, 1, metadata, &err));
    FAILS(MW_INVALID_ARGUMENT, "not a map",
          mw_tensor_file_save(SAFE, &old, 1, mw_value_get(metadata, "step"), &err));
    mw_value_destroy(metadata);
    assert_int_equal(count_files(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_TEST(writes_a_npy_as_its_specification_has_it),
        FILE_TEST(keeps_the_order_of_tensors_and_aligns_each),
        FILE_TEST(finishes_exactly_when_random_ranges_have_covered_everything),
        FILE_TEST(names_the_first_gap_even_past_four_gibibytes),
        FILE_TEST(the_record_of_writes_grows_only_with_its_gaps_and_to_a_limit),
        FILE_TEST(a_failing_disk_leaves_the_old_file_whole),
        FILE_TEST(respects_the_umask_private_files_and_the_targets_of_links),
        FILE_TEST(a_change_of_working_folder_does_not_move_the_file),
        FILE_TEST(refuses_bad_declarations_and_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
