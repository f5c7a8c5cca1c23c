/* Reading ranges and blocks. Each element of these files holds its own row-major index. */
#include "tests/random.h"
#include "tests/unit/files/fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static int64_t product(const int64_t *sizes, size_t dims) {
    int64_t count = 1;
    for (size_t dim = 0; dim < dims; dim++)
        count *= sizes[dim];
    return count;
}

/* The row-major index of the element at `place` in a column-major file. */
static int64_t transposed(const mw_array *shape, int64_t place) {
    int64_t index = 0;
    for (size_t dim = 0; dim < shape->dims; dim++) {
        index = index * shape->sizes[dim] + place % shape->sizes[dim];
        place /= shape->sizes[dim];
    }
    return index;
}

static mw_tensor_file *open_counting(const mw_array *shape, bool fortran, bool big_endian) {
    char dictionary[300];
    int used = sprintf(dictionary, "{'descr': '%ci4', 'fortran_order': %s, 'shape': (",
                       big_endian ? '>' : '<', fortran ? "True" : "False");
    for (size_t dim = 0; dim < shape->dims; dim++)
        used += sprintf(dictionary + used, "%lld,", (long long)shape->sizes[dim]);
    sprintf(dictionary + used, ")}");
    int64_t count = product(shape->sizes, shape->dims);
    uint32_t *data = calloc((size_t)count, sizeof *data);
    REQUIRE(data);
    for (int64_t place = 0; place < count; place++) {
        uint32_t index = (uint32_t)(fortran ? transposed(shape, place) : place);
        data[place] = big_endian ? __builtin_bswap32(index) : index;
    }
    put_npy(dictionary, data, (size_t)count * sizeof *data);
    free(data);
    mw_tensor_file *file = open_file(SAMPLE);
    disk = (test_disk){0};
    return file;
}

static bool range_is_right(mw_tensor_file *file, int64_t first, int64_t count) {
    int32_t *data = calloc((size_t)count, sizeof *data);
    bool right = data && mw_tensor_file_read(file, 0, first, count, data, NULL) == MW_OK;
    for (int64_t i = 0; right && i < count; i++)
        right = data[i] == first + i;
    free(data);
    return right;
}

static bool stream_is_right(mw_tensor_file *file, int64_t first, int64_t end, int64_t step) {
    bool right = true;
    for (; right && first < end; first += step)
        right = range_is_right(file, first, end - first < step ? end - first : step);
    return right;
}

static void check_block(mw_tensor_file *file, const mw_array *shape, const int64_t *starts,
                        const int64_t *sizes) {
    int64_t count = product(sizes, shape->dims);
    int32_t *data = calloc((size_t)count, sizeof *data);
    REQUIRE(data);
    SUCCEEDS(mw_tensor_file_read_block(file, 0, starts, sizes, data, &err));
    for (int64_t i = 0; i < count; i++) {
        int64_t index = 0, step = count;
        for (size_t dim = 0; dim < shape->dims; dim++) {
            step /= sizes[dim];
            index = index * shape->sizes[dim] + starts[dim] + i / step % sizes[dim];
        }
        REQUIRE(data[i] == index);
    }
    free(data);
}

static void draw_part(int64_t size, int64_t *first, int64_t *count) {
    bool whole = random_below(3) == 0;
    *first = whole ? 0 : random_below((uint32_t)size);
    *count = whole ? size : 1 + random_below((uint32_t)(size - *first));
}

static void check_random_parts(const mw_array *shape, bool fortran, int rounds) {
    mw_tensor_file *file = open_counting(shape, fortran, random_below(2));
    for (int round = 0; round < rounds; round++) {
        int64_t first, count, starts[MW_ARRAY_DIMS_MAX] = {0}, sizes[MW_ARRAY_DIMS_MAX] = {0};
        draw_part(product(shape->sizes, shape->dims), &first, &count);
        REQUIRE(range_is_right(file, first, count));
        for (size_t dim = 0; dim < shape->dims; dim++)
            draw_part(shape->sizes[dim], &starts[dim], &sizes[dim]);
        check_block(file, shape, starts, sizes);
    }
    mw_tensor_file_destroy(file);
}

static void reads_any_part_of_small_tensors(void **state) {
    (void)state;
    seed_random();
    for (int round = 0; round < 300; round++) {
        mw_array shape = {.dims = random_below(MW_ARRAY_DIMS_MAX + 1)};
        for (size_t dim = 0; dim < shape.dims; dim++)
            shape.sizes[dim] = 1 + random_below(shape.dims > 4 ? 3 : 9);
        check_random_parts(&shape, round % 3, 8);
    }
}

/* These have gaps too long to read through, and lines too long to stage. */
static void reads_any_part_of_large_tensors(void **state) {
    (void)state;
    seed_random();
    const mw_array shapes[] = {{.dims = 2, .sizes = {300007, 3}},
                               {.dims = 2, .sizes = {3, 300007}},
                               {.dims = 3, .sizes = {9001, 7, 11}},
                               {.dims = 4, .sizes = {5, 301, 97, 6}}};
    for (size_t i = 0; i < 2 * sizeof shapes / sizeof *shapes; i++)
        check_random_parts(&shapes[i / 2], i % 2, 6);
}

static const mw_array tall = {.dims = 2, .sizes = {10000, 500}};
enum {
    TALL_ELEMENTS = 10000 * 500,
    TALL_BYTES = 4 * TALL_ELEMENTS,
};

static void fortran_order_takes_few_calls(void **state) {
    (void)state;
    mw_tensor_file *file = open_counting(&tall, true, false);
    REQUIRE(range_is_right(file, 0, TALL_ELEMENTS));
    assert_in_range(disk.reads, 1, 25);
    assert_int_equal(disk.bytes_read, TALL_BYTES);

    /* A little from the middle costs no more than itself. */
    disk = (test_disk){0};
    REQUIRE(range_is_right(file, 500 * 7000, 500 * 100));
    assert_int_equal(disk.reads, 500);
    assert_int_equal(disk.bytes_read, 4 * 500 * 100);

    /* Less than a row at a time, which without reading ahead would be a call an element. */
    disk = (test_disk){0};
    REQUIRE(stream_is_right(file, 0, TALL_ELEMENTS, 333));
    assert_in_range(disk.reads, 1, 1500);
    assert_in_range(disk.bytes_read, TALL_BYTES, 2 * TALL_BYTES);
    mw_tensor_file_destroy(file);
}

static void a_block_reads_little_beside_itself(void **state) {
    (void)state;
    const mw_array wide = {.dims = 2, .sizes = {50, 20000}};
    mw_tensor_file *file = open_counting(&wide, false, false);
    check_block(file, &wide, (int64_t[]){10, 0}, (int64_t[]){20, 20000});
    assert_int_equal(disk.reads, 1);
    disk = (test_disk){0};
    check_block(file, &wide, (int64_t[]){0, 5000}, (int64_t[]){50, 5000});
    assert_int_equal(disk.bytes_read, 4 * 50 * 5000);
    mw_tensor_file_destroy(file);
}

typedef struct reader {
    pthread_t thread;
    mw_tensor_file *file;
    int64_t first;
    bool right;
} reader;

static void *read_a_quarter(void *argument) {
    reader *self = argument;
    self->right = stream_is_right(self->file, self->first, self->first + TALL_ELEMENTS / 4, 50001);
    return NULL;
}

static void threads_share_a_file(void **state) {
    (void)state;
    for (int fortran = 0; fortran < 2; fortran++) {
        reader readers[4];
        mw_tensor_file *file = open_counting(&tall, fortran, true);
        for (int i = 0; i < 4; i++) {
            readers[i] = (reader){.file = file, .first = i * (TALL_ELEMENTS / 4)};
            REQUIRE(pthread_create(&readers[i].thread, NULL, read_a_quarter, &readers[i]) == 0);
        }
        for (int i = 0; i < 4; i++)
            REQUIRE(pthread_join(readers[i].thread, NULL) == 0 && readers[i].right);
        mw_tensor_file_destroy(file);
    }
}

static void refuses_parts_outside_the_tensor(void **state) {
    (void)state;
    int32_t data[6];
    mw_tensor_file *file = open_counting(&(mw_array){.dims = 2, .sizes = {2, 3}}, false, false);
    const int64_t ranges[][2] = {{-1, 1}, {0, -1}, {0, 7}, {6, 1}, {7, 0}, {INT64_MAX, INT64_MAX}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        FAILS(MW_INVALID_ARGUMENT, "outside the 6",
              mw_tensor_file_read(file, 0, ranges[i][0], ranges[i][1], data, &err));
        FAILS(MW_INVALID_ARGUMENT, "outside the 3 in dimension 1",
              mw_tensor_file_read_block(file, 0, (int64_t[]){0, ranges[i][0]},
                                        (int64_t[]){1, ranges[i][1]}, data, &err));
    }
    FAILS(MW_INVALID_ARGUMENT, "no tensor number 1",
          mw_tensor_file_read(file, 1, 0, 1, data, &err));
    FAILS(MW_INVALID_ARGUMENT, "NULL", mw_tensor_file_read(file, 0, 0, 1, NULL, &err));
    FAILS(MW_INVALID_ARGUMENT, "NULL", mw_tensor_file_read_block(file, 0, NULL, NULL, data, &err));
    SUCCEEDS(mw_tensor_file_read(file, 0, 6, 0, NULL, &err));
    SUCCEEDS(mw_tensor_file_read_block(file, 0, (int64_t[]){0, 3}, (int64_t[]){2, 0}, NULL, &err));
    mw_tensor_file_destroy(file);
}

static long peak_kib(void) {
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

/* The file is a hole, but for its last element, which is the last in either order. */
static void check_huge(size_t header_size, size_t bytes) {
    int fd = open(SAMPLE, O_WRONLY);
    REQUIRE(pwrite(fd, "last", 4, (off_t)(header_size + bytes - 4)) == 4 && close(fd) == 0);
    char data[8];
    mw_value *value;
    mw_tensor_file *file = open_file(SAMPLE);
    for (int64_t first = (int64_t)bytes / 4 - 6; first < (int64_t)bytes / 4; first += 2)
        SUCCEEDS(mw_tensor_file_read(file, 0, first, 2, data, &err));
    assert_memory_equal(data, "\0\0\0\0last", 8);
    FAILS(MW_TOO_LARGE, "read it in ranges", mw_tensor_file_read_value(file, 0, &value, &err));
    mw_tensor_file_destroy(file);
}

static void reads_the_end_of_five_gibibytes_in_little_memory(void **state) {
    (void)state;
    const size_t bytes = (size_t)5 << 30;
    long before = peak_kib();
    check_huge(
        put_npy("{'descr': '<f4', 'fortran_order': True, 'shape': (1310720, 1024)}", NULL, bytes),
        bytes);
    check_huge(put_safetensors("{\"a\":{\"dtype\":\"F32\",\"shape\":[1310720,1024],"
                               "\"data_offsets\":[0,5368709120]}}",
                               NULL, bytes),
               bytes);
    assert_in_range(peak_kib() - before, 0, 64 << 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        /* First, before the others have raised the peak. */
        FILE_TEST(reads_the_end_of_five_gibibytes_in_little_memory),
        FILE_TEST(reads_any_part_of_small_tensors),
        FILE_TEST(reads_any_part_of_large_tensors),
        FILE_TEST(fortran_order_takes_few_calls),
        FILE_TEST(a_block_reads_little_beside_itself),
        FILE_TEST(threads_share_a_file),
        FILE_TEST(refuses_parts_outside_the_tensor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
