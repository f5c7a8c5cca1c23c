/* Buffers, by each transport. With an argument, which names a pretended CUDA runtime, it tests
 * device memory. */
#include "tests/e2e/gate.h"
#include "tests/e2e/pattern.h"

enum {
    SIZE = (9 << 20) + 12345 /* more than a pipe's credit, and than the stage */
};

static const char *runtime;

/* An owner, and holders on its proc, in its proc mesh, on its host, and on the other host. */
typedef struct scene {
    cluster *cluster;
    mw_mesh *mesh, *owner, *holders[4];
} scene;

static mw_mesh *spawn_vaults(const scene *self, const char *shape, const mw_mesh *procs,
                             const char *host) {
    mw_mesh *mesh;
    mw_mesh *hosts = NULL;
    mw_value *init;
    SUCCEEDS(mw_value_create(&init, &err, runtime ? "s" : "n", runtime));
    if (host)
        SUCCEEDS(mw_hosts_create(self->cluster->client, &host, 1, &hosts, &err));
    mw_spawn_options options = {.size = sizeof options,
                                .module = MW_BUILD_DIR "/tests/vaults.so",
                                .device = runtime ? MW_CUDA : MW_CPU,
                                .init = init,
                                .beside = hosts};
    SUCCEEDS(mw_await_mesh(procs ? mw_spawn_actors(procs, "vault", &options)
                                 : mw_spawn(self->cluster->client, shape, "vault", &options),
                           &mesh, &err));
    mw_value_destroy(init);
    mw_mesh_destroy(hosts);
    return mesh;
}

static scene set_scene(cluster *hosts) {
    scene self = {.cluster = hosts};
    self.mesh = spawn_vaults(&self, "gpu=2", NULL, "host1");
    self.owner = slice_of(self.mesh, "gpu=0");
    self.holders[0] = spawn_vaults(&self, NULL, self.owner, NULL);
    self.holders[1] = slice_of(self.mesh, "gpu=1");
    self.holders[2] = spawn_vaults(&self, "", NULL, "host1");
    self.holders[3] = spawn_vaults(&self, "", NULL, "host0");
    return self;
}

static void clear_scene(scene *self) {
    for (size_t i = 0; i < 4; i++)
        dismiss(self->holders[i]);
    mw_mesh_destroy(self->owner);
    dismiss(self->mesh);
}

static mw_value *offer(const scene *self, int size, bool allocated, bool writable) {
    mw_value *reference;
    SUCCEEDS(
        mw_await_value(mw_call(self->owner, "offer", "[i, i, t, t]", size, 1, allocated, writable),
                       &reference, &err));
    return reference;
}

static void open_by(const mw_mesh *holder, const mw_value *reference, const char *expected) {
    mw_value *value;
    const char *transport;
    SUCCEEDS(mw_await_value(mw_call(holder, "open_other", "B", reference), &value, &err));
    SUCCEEDS(mw_value_read(value, &err, "s", &transport));
    if (expected)
        assert_string_equal(transport, expected);
    mw_value_destroy(value);
}

static mw_future *read_by(const mw_mesh *holder, int offset, int size) {
    return mw_call(holder, "move", "{offset: i, size: i}", offset, size);
}

static mw_future *write_by(const mw_mesh *holder, int offset, int size, int seed) {
    return mw_call(holder, "move", "{offset: i, size: i, seed: i}", offset, size, seed);
}

static void holders_read_and_write_while_the_owner_is_busy(void **state) {
    scene self = set_scene(*state);
    const char *transports[][4] = {{"staged", runtime ? "cuda_ipc" : "staged", "staged", "chunks"},
                                   {"mapped", "mapped", "mapped", "chunks"}};
    for (int allocated = 0; allocated < 2; allocated++) {
        mw_value *reference = offer(&self, SIZE, allocated, true);
        uint8_t *expected = pattern_create(SIZE, 1);
        int gate = hold_actor(self.cluster, self.owner);
        for (int i = 0; i < 4; i++) {
            int offset = 1000 * i + 1, size = SIZE - 5000;
            open_by(self.holders[i], reference, transports[allocated][i]);
            assert_int_equal(await_int(read_by(self.holders[i], 0, SIZE)),
                             pattern_sum(expected, SIZE));
            SUCCEEDS(mw_await(write_by(self.holders[i], offset, size, 10 + i), &err));
            uint8_t *written = pattern_create((size_t)size, 10 + i);
            memcpy(expected + offset, written, (size_t)size);
            free(written);
            assert_int_equal(await_int(read_by(self.holders[i], 77, 9)),
                             pattern_sum(expected + 77, 9));
        }
        close(gate);
        assert_int_equal(await_int(mw_call(self.owner, "sum_own", "")),
                         pattern_sum(expected, SIZE));
        free(expected);
        mw_value_destroy(reference);
    }
    clear_scene(&self);
}

static void mistakes_and_withdrawal_are_errors(void **state) {
    scene self = set_scene(*state);
    for (int allocated = 0; allocated < 2; allocated++) {
        mw_value *reference = offer(&self, 100, allocated, false);
        for (int i = 0; i < 4; i++) {
            open_by(self.holders[i], reference, NULL);
            FAILS(MW_INVALID_ARGUMENT, "past the buffer's 100",
                  mw_await(read_by(self.holders[i], 94, 7), &err));
            FAILS(MW_PERMISSION_DENIED, "read-only",
                  mw_await(write_by(self.holders[i], 0, 1, 1), &err));
            SUCCEEDS(mw_await(read_by(self.holders[i], 100, 0), &err));
        }
        SUCCEEDS(mw_await(mw_call(self.owner, "withdraw", ""), &err));
        for (int i = 0; i < 4; i++) {
            FAILS(MW_STOPPED, "withdrawn", mw_await(read_by(self.holders[i], 0, 7), &err));
            FAILS(MW_STOPPED, "cannot open the buffer",
                  mw_await(mw_call(self.holders[i], "open_other", "B", reference), &err));
        }
        mw_value_destroy(reference);
        reference = offer(&self, 0, allocated, true);
        open_by(self.holders[1], reference, NULL);
        SUCCEEDS(mw_await(write_by(self.holders[1], 0, 0, 1), &err));
        mw_value_destroy(reference);
    }
    clear_scene(&self);
}

/* The same buffer, said to be writable and of 127 bytes. The last of a repeated field counts. */
static mw_value *overstate(const mw_value *reference) {
    static const uint8_t fields[] = {2 << 3, 127, 3 << 3, true};
    uint8_t encoded[128];
    const void *data;
    size_t size;
    mw_value *altered;
    SUCCEEDS(mw_value_get_reference(reference, &data, &size, &err));
    REQUIRE(size + sizeof fields <= sizeof encoded);
    memcpy(mempcpy(encoded, data, size), fields, sizeof fields);
    SUCCEEDS(mw_value_create_reference(&altered, MW_BUFFER, encoded, size + sizeof fields, &err));
    return altered;
}

static void size_and_access_are_the_owners_word(void **state) {
    scene self = set_scene(*state);
    for (int allocated = 0; allocated < 2; allocated++) {
        mw_value *reference = offer(&self, 100, allocated, false);
        mw_value *altered = overstate(reference);
        for (int i = 0; i < 4; i++) {
            open_by(self.holders[i], altered, allocated && i < 3 ? "mapped" : NULL);
            FAILS(MW_INVALID_ARGUMENT, "past the buffer's 100",
                  mw_await(read_by(self.holders[i], 94, 7), &err));
            FAILS(MW_PERMISSION_DENIED, "read-only",
                  mw_await(write_by(self.holders[i], 0, 1, 1), &err));
        }
        mw_value_destroy(altered);
        mw_value_destroy(reference);
    }
    assert_int_equal(await_int(mw_call(self.holders[2], "count_writable", "")), 0);
    clear_scene(&self);
}

static void transfers_fail_when_the_owner_dies(void **state) {
    scene self = set_scene(*state);
    mw_value *reference = offer(&self, 100, false, false);
    for (int i = 2; i < 4; i++)
        open_by(self.holders[i], reference, NULL);
    FAILS(MW_EXITED, "", mw_await(mw_call(self.owner, "quit", ""), &err));
    for (int i = 2; i < 4; i++) {
        FAILS(MW_EXITED, "the buffer is gone: the proc exited",
              mw_await(read_by(self.holders[i], 0, 7), &err));
        FAILS(MW_EXITED, "status 3",
              mw_await(mw_call(self.holders[i], "open_other", "B", reference), &err));
    }
    mw_value_destroy(reference);
    clear_scene(&self);
}

static void a_client_holds_and_owns_buffers_too(void **state) {
    scene self = set_scene(*state);
    mw_client *client = self.cluster->client;
    mw_value *reference = offer(&self, SIZE, false, true);
    uint8_t *expected = pattern_create(SIZE, 1);
    uint8_t *bytes = pattern_create(SIZE, 2);
    mw_buffer *buffer;
    SUCCEEDS(mw_buffer_open(client, reference, &buffer, &err));
    assert_int_equal(mw_buffer_size(buffer), SIZE);
    /* The read comes after the write, though neither has been awaited. */
    mw_future *written = mw_buffer_write(buffer, 5, "hello", 5);
    SUCCEEDS(mw_await(mw_buffer_read(buffer, 0, bytes, SIZE), &err));
    SUCCEEDS(mw_await(written, &err));
    for (size_t i = 0; i < 5; i++)
        expected[5 + i] = (uint8_t) "hello"[i];
    assert_memory_equal(bytes, expected, SIZE);
    mw_future *unfinished = mw_buffer_read(buffer, 0, bytes, SIZE);
    mw_buffer_destroy(buffer);
    assert_true(mw_future_done(unfinished));
    mw_future_destroy(unfinished);
    mw_value_destroy(reference);

    SUCCEEDS(mw_buffer_export(client, expected, SIZE, MW_READ_ONLY, &buffer, &err));
    SUCCEEDS(mw_value_create(&reference, &err, "B", buffer));
    open_by(self.owner, reference, "chunks");
    assert_int_equal(await_int(read_by(self.owner, 0, SIZE)), pattern_sum(expected, SIZE));
    mw_buffer_destroy(buffer);
    mw_value_destroy(reference);
    free(expected);
    free(bytes);
    clear_scene(&self);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holders_read_and_write_while_the_owner_is_busy),
        cmocka_unit_test(mistakes_and_withdrawal_are_errors),
        cmocka_unit_test(size_and_access_are_the_owners_word),
        cmocka_unit_test(transfers_fail_when_the_owner_dies),
        cmocka_unit_test(a_client_holds_and_owns_buffers_too),
    };
    runtime = argc > 1 ? argv[1] : NULL;
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
