/* Several ranks, each writing its own block of one file. */
#include "tests/unit/files/fixture.h"

#include <pthread.h>
#include <unistd.h>

#define PATH "out.safetensors"

enum {
    PLANES = 3,
    ROWS = 200,
    COLUMNS = 7,
    RANKS = 4,
};

static int32_t whole[PLANES][ROWS][COLUMNS];
static const mw_named_array tensor = {"w", {MW_INT32, 3, {PLANES, ROWS, COLUMNS}, whole}};

/* Uneven shards, one of whole rows and one empty. */
static const struct shard {
    int64_t starts[3], sizes[3];
} shards[RANKS] = {
    {{0, 0, 0}, {PLANES, 150, 4}},
    {{0, 0, 4}, {PLANES, 150, 3}},
    {{0, 150, 0}, {PLANES, 50, COLUMNS}},
    {{0, 0, COLUMNS}, {PLANES, ROWS, 0}},
};

static mw_tensor_writer *create_writer(void) {
    for (int i = 0; i < PLANES * ROWS * COLUMNS; i++)
        whole[i / (ROWS * COLUMNS)][i / COLUMNS % ROWS][i % COLUMNS] = i + 1;
    mw_tensor_writer *writer;
    SUCCEEDS(mw_tensor_writer_create(PATH, &tensor, 1, NULL, &writer, &err));
    return writer;
}

static mw_status write_shard(mw_tensor_writer *writer, const struct shard *shard, mw_error *err) {
    int32_t data[PLANES * ROWS * COLUMNS] = {0}, *next = data;
    for (int plane = 0; plane < PLANES; plane++)
        for (int64_t row = 0; row < shard->sizes[1]; row++)
            for (int64_t column = 0; column < shard->sizes[2]; column++)
                *next++ = whole[plane][shard->starts[1] + row][shard->starts[2] + column];
    return mw_tensor_writer_write_block(writer, 0, shard->starts, shard->sizes, data, err);
}

static mw_value *join_and_write(const char *draft, int rank) {
    mw_tensor_writer *guest;
    mw_value *receipt;
    SUCCEEDS(mw_tensor_writer_join(draft, &guest, &err));
    SUCCEEDS(write_shard(guest, &shards[rank], &err));
    FAILS(MW_INVALID_ARGUMENT, "send that one a receipt", mw_tensor_writer_finish(guest, &err));
    SUCCEEDS(mw_tensor_writer_create_receipt(guest, &receipt, &err));
    mw_tensor_writer_destroy(guest);
    return receipt;
}

static void the_creator_finishes_once_it_has_every_receipt(void **state) {
    (void)state;
    mw_value *receipts[RANKS];
    mw_tensor_writer *writer = create_writer();
    for (int rank = 0; rank < RANKS; rank++)
        receipts[rank] = join_and_write(mw_tensor_writer_get_draft(writer), rank);
    for (int rank = RANKS; rank-- > 0;) {
        FAILS(MW_INVALID_ARGUMENT, "unwritten", mw_tensor_writer_finish(writer, &err));
        SUCCEEDS(mw_tensor_writer_accept_receipt(writer, receipts[rank], &err));
        SUCCEEDS(mw_tensor_writer_accept_receipt(writer, receipts[rank], &err));
        mw_value_destroy(receipts[rank]);
    }
    SUCCEEDS(mw_tensor_writer_finish(writer, &err));
    mw_tensor_writer_destroy(writer);
    expect_tensor(PATH, "w", tensor.array);
}

static void refuses_a_receipt_for_another_draft_or_for_nothing(void **state) {
    (void)state;
    mw_tensor_writer *writer = create_writer(), *other = create_writer();
    mw_value *receipt = join_and_write(mw_tensor_writer_get_draft(other), 0);
    FAILS(MW_INVALID_ARGUMENT, "another draft",
          mw_tensor_writer_accept_receipt(writer, receipt, &err));
    mw_value_destroy(receipt);
    const mw_array wrong[] = {{MW_UINT8, 2, {1, 2}, "ab"},
                              {MW_INT64, 2, {1, 2}, (int64_t[]){9, 1}}};
    for (int i = 0; i < 2; i++) {
        SUCCEEDS(mw_value_create(&receipt, &err, "{draft: s, written: T}", "", &wrong[i]));
        FAILS(MW_INVALID_ARGUMENT, "not a writer's receipt",
              mw_tensor_writer_accept_receipt(writer, receipt, &err));
        mw_value_destroy(receipt);
    }
    mw_tensor_writer_destroy(writer);
    mw_tensor_writer_destroy(other);
}

static void there_is_no_receipt_for_writes_that_did_not_reach_the_disk(void **state) {
    (void)state;
    mw_value *receipt;
    mw_tensor_writer *writer = create_writer(), *guest;
    SUCCEEDS(mw_tensor_writer_join(mw_tensor_writer_get_draft(writer), &guest, &err));
    SUCCEEDS(write_shard(guest, &shards[0], &err));
    disk.flush_fails = true;
    FAILS(MW_IO_ERROR, "Input/output", mw_tensor_writer_create_receipt(guest, &receipt, &err));
    /* Linux reports a lost write to only one fsync. */
    disk.flush_fails = false;
    FAILS(MW_IO_ERROR, "an earlier write", mw_tensor_writer_create_receipt(guest, &receipt, &err));
    mw_tensor_writer_destroy(guest);
    mw_tensor_writer_destroy(writer);
}

static void only_a_draft_can_be_joined(void **state) {
    (void)state;
    mw_tensor_writer *guest;
    SUCCEEDS(mw_tensor_file_save(PATH, &tensor, 1, NULL, &err));
    FAILS(MW_INVALID_ARGUMENT, "not a writer's draft", mw_tensor_writer_join(PATH, &guest, &err));
    FAILS(MW_IO_ERROR, "No such file", mw_tensor_writer_join(".milkweed-0.part", &guest, &err));
    REQUIRE(symlink(PATH, ".milkweed-0.part") == 0);
    FAILS(MW_IO_ERROR, "symbolic link", mw_tensor_writer_join(".milkweed-0.part", &guest, &err));
    assert_null(guest);
}

typedef struct worker {
    pthread_t thread;
    mw_tensor_writer *writer;
    const struct shard *shard;
    mw_status status;
} worker;

static void *work(void *argument) {
    worker *self = argument;
    self->status = write_shard(self->writer, self->shard, NULL);
    return NULL;
}

static void threads_share_a_writer(void **state) {
    (void)state;
    worker workers[RANKS];
    mw_tensor_writer *writer = create_writer();
    for (int rank = 0; rank < RANKS; rank++) {
        workers[rank] = (worker){.writer = writer, .shard = &shards[rank]};
        REQUIRE(pthread_create(&workers[rank].thread, NULL, work, &workers[rank]) == 0);
    }
    for (int rank = 0; rank < RANKS; rank++)
        REQUIRE(pthread_join(workers[rank].thread, NULL) == 0 && workers[rank].status == MW_OK);
    SUCCEEDS(mw_tensor_writer_finish(writer, &err));
    mw_tensor_writer_destroy(writer);
    expect_tensor(PATH, "w", tensor.array);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_TEST(the_creator_finishes_once_it_has_every_receipt),
        FILE_TEST(refuses_a_receipt_for_another_draft_or_for_nothing),
        FILE_TEST(there_is_no_receipt_for_writes_that_did_not_reach_the_disk),
        FILE_TEST(only_a_draft_can_be_joined),
        FILE_TEST(threads_share_a_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
