/* The example's reading and dealing of data, and its choice of a mesh. */
#include "client/examples/mnist/dataset.h"
#include "client/examples/mnist/mesh_choice.h"
#include "tests/expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define IMAGES "train-images-idx3-ubyte.gz"
#define LABELS "train-labels-idx1-ubyte"

enum {
    COUNT = 200
};

static struct {
    uint8_t head[16];
    uint8_t pixels[COUNT][PIXELS];
} images;

static struct {
    uint8_t head[8];
    uint8_t classes[COUNT + 1];
} labels;

static void write_file(const char *name, const char *mode, const void *data, size_t size) {
    gzFile file = gzopen(name, mode);
    assert_non_null(file);
    assert_int_equal(gzwrite(file, data, (unsigned)size), size);
    assert_int_equal(gzclose(file), Z_OK);
}

static void write_files(void) {
    write_file(IMAGES, "wb", &images, sizeof images);
    write_file(LABELS, "wbT", &labels, sizeof labels - 1);
}

static int reset_files(void **state) {
    (void)state;
    memcpy(images.head, (uint8_t[]){0, 0, 8, 3, 0, 0, 0, COUNT, 0, 0, 0, 28, 0, 0, 0, 28}, 16);
    memcpy(labels.head, (uint8_t[]){0, 0, 8, 1, 0, 0, 0, COUNT}, 8);
    for (int i = 0; i < COUNT; i++) {
        memset(images.pixels[i], i, PIXELS);
        labels.classes[i] = (uint8_t)(i % CLASSES);
    }
    write_files();
    return 0;
}

static void check_batches(const dataset *set, const int64_t *order) {
    int seen[COUNT] = {0};
    int sizes[2] = {0};
    for (int64_t place = 0; place < set->ranks * set->rows; place++) {
        int64_t row = place / set->rows * set->rows + order[place];
        int image = set->images[row * PIXELS + PIXELS - 1];
        if (set->labels[row] == NO_LABEL)
            continue;
        assert_int_equal(set->labels[row], image % CLASSES);
        assert_int_equal(seen[image]++, 0);
        sizes[place % set->rows / set->share]++;
    }
    assert_int_equal(sizes[0], BATCH);
    assert_int_equal(sizes[1], COUNT - BATCH);
}

static void any_number_of_ranks_sees_each_image_once_in_whole_batches(void **state) {
    (void)state;
    static const uint32_t counts[] = {1, 3, 4, 7, 48, 130};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        dataset set;
        int64_t order[4 * BATCH];
        SUCCEEDS(dataset_load(&set, ".", "train", 1000, counts[i], &err));
        dataset_shuffle(&set, (unsigned short[3]){7}, order);
        check_batches(&set, order);
        dataset_clear(&set);
    }
}

static void expect_refusal(mw_status code, const char *text) {
    dataset set;
    FAILS(code, text, dataset_load(&set, ".", "train", 1000, 2, &err));
    reset_files(NULL);
}

static void a_bad_file_is_named_with_its_fault(void **state) {
    (void)state;
    struct stat file;
    assert_int_equal(stat(IMAGES, &file), 0);
    assert_int_equal(truncate(IMAGES, file.st_size / 2), 0);
    expect_refusal(MW_INVALID_ARGUMENT, IMAGES ": the compressed data is cut short");
    assert_int_equal(truncate(IMAGES, file.st_size - 8), 0);
    assert_int_equal(truncate(IMAGES, file.st_size), 0);
    expect_refusal(MW_INVALID_ARGUMENT, IMAGES ": the compressed data is damaged");
    assert_int_equal(truncate(LABELS, 100), 0);
    expect_refusal(MW_INVALID_ARGUMENT, LABELS ": the data is cut short: it has 92 of 200 bytes");
    assert_int_equal(truncate(LABELS, 0), 0);
    expect_refusal(MW_INVALID_ARGUMENT, "the header is cut short");
    write_file(LABELS, "wbT", &labels, sizeof labels);
    expect_refusal(MW_INVALID_ARGUMENT, "more data than the header says");
    write_file(IMAGES, "wb", &labels, sizeof labels);
    expect_refusal(MW_INVALID_ARGUMENT, "not a 3-dimensional IDX file");
    unlink(LABELS);
    expect_refusal(MW_IO_ERROR, "cannot open ./" LABELS);
}

static void files_that_lie_are_refused(void **state) {
    (void)state;
    memset(images.head + 4, 0xff, 12);
    write_files();
    expect_refusal(MW_INVALID_ARGUMENT, "over 1 GiB");
    images.head[11] = 14;
    images.head[15] = 56;
    write_files();
    expect_refusal(MW_INVALID_ARGUMENT, "14 x 56, not 28 x 28");
    labels.classes[5] = CLASSES;
    write_files();
    expect_refusal(MW_INVALID_ARGUMENT, "label 5 is 10");
    labels.head[7] = COUNT + 1;
    write_file(LABELS, "wbT", &labels, sizeof labels);
    expect_refusal(MW_INVALID_ARGUMENT, "200 train images, but 201 labels");
}

static void the_mesh_has_as_many_gpus_as_a_rectangle_can(void **state) {
    (void)state;
    static const struct {
        int gpus[3];
        mw_device device;
        const char *shape;
    } cases[] = {
        {{0, 0, 0}, MW_CPU, "host=2,gpu=2"},  {{0, 1, 0}, MW_CUDA, "host=1,gpu=1"},
        {{3, 0, 3}, MW_CUDA, "host=2,gpu=3"}, {{4, 3, 3}, MW_CUDA, "host=3,gpu=3"},
        {{1, 8, 1}, MW_CUDA, "host=1,gpu=8"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const int *gpus = cases[i].gpus;
        mw_value *hosts;
        SUCCEEDS(mw_value_create(&hosts, &err, "[{free_gpus: i}, {free_gpus: i}, {free_gpus: i}]",
                                 gpus[0], gpus[1], gpus[2]));
        mesh_choice choice = choose_mesh(hosts);
        mw_value_destroy(hosts);
        assert_int_equal(choice.device, cases[i].device);
        assert_string_equal(choice.shape, cases[i].shape);
    }
}

int main(void) {
    char folder[] = "/tmp/milkweed-dataset-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0) {
        perror(folder);
        return EXIT_FAILURE;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(any_number_of_ranks_sees_each_image_once_in_whole_batches,
                               reset_files),
        cmocka_unit_test_setup(a_bad_file_is_named_with_its_fault, reset_files),
        cmocka_unit_test_setup(files_that_lie_are_refused, reset_files),
        cmocka_unit_test(the_mesh_has_as_many_gpus_as_a_rectangle_can),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(IMAGES);
    unlink(LABELS);
    rmdir(folder);
    return failed != 0;
}
