/* Blocks of a file, to and from single members. */
#include "client/tensor/transfer.h"
#include "tests/gpu/rig.h"

#include <stdio.h>
#include <unistd.h>

enum {
    DEPTH = 3,
    ROWS = 100,
    COLUMNS = 302
};

static const mw_operation origin = {.name = "load"};
static const char *const points[] = {"a=0,b=0", "a=0,b=1", "a=1,b=0", "a=1,b=1"};
static int32_t elements[DEPTH * ROWS * COLUMNS];

static mw_block block_of(int64_t rank) {
    return (mw_block){{0, rank / 2 * (ROWS / 2), rank % 2 * (COLUMNS / 2)},
                      {DEPTH, ROWS / 2, COLUMNS / 2}};
}

static void scatter(mw_scope *s, mw_tensor *x, const char *path) {
    mw_tensor_file *file;
    SUCCEEDS(mw_tensor_file_open(path, &file, &err));
    for (int64_t rank = 0; rank < 4; rank++) {
        mw_block block = block_of(rank);
        int32_t corner;
        REQUIRE(mw_scope_put_block(s, &origin, x, points[rank], file, 0, &block) == x);
        SUCCEEDS(mw_tensor_read(x, points[rank], 0, 1, &corner, &err));
        assert_int_equal(corner, block.starts[1] * COLUMNS + block.starts[2]);
    }
    mw_block outside = block_of(4), inside = block_of(0);
    FAILS(
        MW_WRONG_SHAPE, "dimension 1",
        mw_tensor_describe(mw_scope_put_block(s, &origin, x, NULL, file, 0, &outside), NULL, &err));
    FAILS(MW_WRONG_DTYPE, "the file has int32",
          mw_tensor_describe(
              mw_scope_put_block(s, &origin, mw_to(s, x, MW_INT64), NULL, file, 0, &inside), NULL,
              &err));
    mw_tensor_file_destroy(file);
}

static void gather(const mw_tensor *x, const mw_named_array *whole, const char *path) {
    mw_tensor_writer *writer;
    SUCCEEDS(mw_tensor_writer_create(path, whole, 1, NULL, &writer, &err));
    FAILS(MW_WRONG_SHAPE, "does not fit",
          mw_tensor_fetch_block(x, NULL, writer, 0, &(mw_block){{0}, {1, 1, 1}}, &err));
    for (int64_t rank = 0; rank < 4; rank++) {
        mw_block block = block_of(rank);
        SUCCEEDS(mw_tensor_fetch_block(x, points[rank], writer, 0, &block, &err));
    }
    SUCCEEDS(mw_tensor_writer_finish(writer, &err));
    mw_tensor_writer_destroy(writer);
}

static void a_file_is_dealt_out_in_blocks_and_put_together_again(void **state) {
    (void)state;
    char path[] = "/tmp/milkweed-blocks-XXXXXX.npy";
    mw_named_array whole = {"", {MW_INT32, 3, {DEPTH, ROWS, COLUMNS}, elements}};
    mw_value *value;
    mw_array got;
    for (int32_t i = 0; i < DEPTH * ROWS * COLUMNS; i++)
        elements[i] = i;
    REQUIRE(close(mkstemps(path, 4)) == 0);
    SUCCEEDS(mw_tensor_file_save(path, &whole, 1, NULL, &err));
    rig *mesh = rig_create("a=2,b=2", "0011", MW_CPU);
    mw_scope *s = mw_scope_create(rig_get_engines(mesh));
    mw_tensor *x = mw_zeros(s, MW_INT32, DEPTH, ROWS / 2, COLUMNS / 2);
    scatter(s, x, path);
    unlink(path);
    gather(x, &whole, path);
    SUCCEEDS(mw_tensor_file_load(path, NULL, &value, &err));
    unlink(path);
    SUCCEEDS(mw_value_read(value, &err, "T", &got));
    assert_memory_equal(got.data, elements, sizeof elements);
    mw_value_destroy(value);
    mw_scope_destroy(s);
    rig_destroy(mesh);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_dealt_out_in_blocks_and_put_together_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
