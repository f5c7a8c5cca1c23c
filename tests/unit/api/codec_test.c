/* The value codec against protobuf-c's own, and the bounds on decoding. */
#include "api/decode.h"
#include "api/limits.h"
#include "api/status.h"
#include "api/value_codec.h"
#include "api/wire.h"
#include "tests/random.h"

#include <ctype.h>
#include <milkweed/v1/mesh.pb-c.h>
#include <stdio.h>

static mw_value *random_value(int depth) {
    static const char filler[3 * MW_CHUNK_SIZE] = "some bytes that are not zero";
    static const char *const keys[] = {"", "a", "ключ", "d"};
    mw_value *value;
    mw_value *items[4] = {0};
    uint32_t count = random_below(5);
    size_t size = random_below(100) ? random_below(200) : random_below(sizeof filler);
    mw_array array = {(mw_dtype)(1 + random_below(8)), random_below(3), {count, 130}, filler};
    mw_kind kind = (mw_kind)random_below(9);
    for (uint32_t i = 0; depth > 0 && (kind == MW_LIST || kind == MW_MAP) && i < count; i++)
        items[i] = random_value(depth - 1);
    const mw_value *const *lent = (const mw_value *const *)items;
    int64_t integer = mrand48() * (mrand48() >> random_below(32));
    SUCCEEDS(kind == MW_NULL     ? mw_value_create(&value, &err, "n")
             : kind == MW_BOOL   ? mw_value_create(&value, &err, "t", (int)(count % 2))
             : kind == MW_INT    ? mw_value_create(&value, &err, "I", integer)
             : kind == MW_DOUBLE ? mw_value_create(&value, &err, "f", (double)integer / 7)
             : kind == MW_STRING ? mw_value_create(&value, &err, "s", keys[count % 4])
             : kind == MW_BYTES  ? mw_value_create(&value, &err, "b", filler, size)
             : kind == MW_LIST   ? mw_value_create_list(&value, lent, count, &err)
             : kind == MW_MAP    ? mw_value_create_map(&value, keys, lent, count, &err)
                                 : mw_value_create(&value, &err, "T", &array));
    for (uint32_t i = 0; i < count; i++)
        mw_value_destroy(items[i]);
    return value;
}

static mw_vector encoded(const mw_value *value) {
    mw_vector buffer = {0};
    mw_value_encode(value, mw_vector_extend(&buffer, value->encoded_size));
    return buffer;
}

static void expect_same_bytes(const mw_vector *a, const mw_vector *b) {
    REQUIRE(a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0));
}

static void expect_same_scalars(const mw_value *value, const Pb__Value *pb) {
    assert_int_equal(pb->kind_case, value->kind);
    REQUIRE(value->kind != MW_INT || pb->int_value == value->integer);
    REQUIRE(value->kind != MW_DOUBLE || pb->double_value == value->real);
    for (size_t i = 0; i < mw_value_count(value); i++)
        expect_same_scalars(mw_value_get_item(value, i), value->kind == MW_LIST
                                                             ? pb->list_value->items[i]
                                                             : pb->map_value->entries[i]->value);
}

static mw_status collect(void *buffer, mw_bytes chunk, mw_error *err) {
    mw_vector_append(buffer, chunk.data, chunk.size);
    return chunk.size && chunk.size <= MW_CHUNK_SIZE ? MW_OK : MW_FAIL(err, MW_INTERNAL, "size");
}

static void values_survive_a_trip_through_protobuf_c(void **state) {
    (void)state;
    for (int round = 0; round < 3000; round++) {
        mw_value *value = random_value(4);
        mw_value *again;
        mw_vector ours = encoded(value), chunks = {0}, theirs = {0};
        SUCCEEDS(mw_value_encode_chunks(value, collect, &chunks, &err));
        expect_same_bytes(&ours, &chunks);
        mw_arena arena;
        Pb__Value *pb;
        SUCCEEDS(
            mw_decode(&pb__value__descriptor, (mw_bytes){ours.data, ours.size}, &arena, &pb, &err));
        expect_same_scalars(value, pb);
        mw_encode(&theirs, &pb->base);
        SUCCEEDS(mw_value_decode((mw_bytes){theirs.data, theirs.size},
                                 (mw_backing){.borrowed = true}, &again, &err));
        mw_vector last = encoded(again);
        expect_same_bytes(&ours, &last);
        mw_value_destroy(value);
        mw_value_destroy(again);
        mw_arena_clear(&arena);
        mw_vector *buffers[] = {&ours, &chunks, &theirs, &last};
        for (size_t i = 0; i < 4; i++)
            mw_vector_clear(buffers[i]);
    }
}

static void checking_and_decoding_agree_on_damaged_bytes(void **state) {
    (void)state;
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        mw_value *value = random_value(3);
        mw_vector bytes = encoded(value);
        mw_value_destroy(value);
        for (uint32_t hits = 1 + random_below(3); hits > 0 && bytes.size; hits--)
            bytes.data[random_below(bytes.size < 40 ? (uint32_t)bytes.size : 40)] ^=
                (uint8_t)(1 << random_below(8));
        mw_bytes input = {bytes.data, bytes.size - (bytes.size && !random_below(8))};
        mw_status checked = mw_value_check(input, NULL);
        assert_int_equal(mw_value_decode(input, (mw_backing){0}, &value, NULL), checked);
        refused += checked != MW_OK;
        mw_value_destroy(value);
        mw_vector_clear(&bytes);
    }
    assert_in_range(refused, 2000, 18000);
}

static void a_tensor_that_fills_a_blob_is_not_copied(void **state) {
    (void)state;
    mw_value *value;
    mw_array array = {MW_FLOAT64, 1, {3}, (double[]){1, 2, 3}};
    SUCCEEDS(mw_value_create(&value, &err, "T", &array));
    mw_blob *blob = mw_blob_create(value->encoded_size);
    mw_value_encode(value, blob->data);
    mw_value_destroy(value);
    mw_bytes head = {blob->data, blob->size - 20};
    SUCCEEDS(mw_value_decode_tensor_head(&head, &array, &err));
    assert_true(array.sizes[0] == 3 && head.size == 4);
    SUCCEEDS(mw_value_decode((mw_bytes){blob->data, blob->size}, (mw_backing){.blob = blob}, &value,
                             &err));
    mw_blob_destroy(blob);
    assert_ptr_equal(value->array->data, head.data);
    assert_true(((const double *)value->array->data)[2] == 3);
    mw_value_destroy(value);
}

static mw_status try_decode(const ProtobufCMessageDescriptor *descriptor, const mw_vector *input,
                            mw_error *err) {
    mw_arena arena;
    void *message;
    mw_status status =
        mw_decode(descriptor, (mw_bytes){input->data, input->size}, &arena, &message, err);
    mw_arena_clear(&arena);
    return status;
}

static void depth_is_refused_before_protobuf_c_sees_it(void **state) {
    (void)state;
    mw_vector inner = {0};
    for (int field = 0; field < 20000; field++) {
        mw_vector outer = {0};
        mw_wire_append_bytes(&outer, field % 2 ? MW_LIST : 1, inner.data, inner.size);
        mw_vector_clear(&inner);
        inner = outer;
    }
    FAILS(MW_TOO_LARGE, "nested", try_decode(&pb__value__descriptor, &inner, &err));
    mw_vector_clear(&inner);
}

static void a_flood_of_empty_parts_runs_out_of_budget(void **state) {
    (void)state;
    mw_vector items = {0}, list = {0};
    while (items.size < 4 * MW_MIB)
        mw_wire_append_bytes(&items, 1, NULL, 0);
    mw_wire_append_bytes(&list, MW_LIST, items.data, items.size);
    FAILS(MW_TOO_LARGE, "too many parts", try_decode(&pb__call_response__descriptor, &items, &err));
    FAILS(MW_TOO_LARGE, "more than 1048576",
          mw_value_check((mw_bytes){list.data, list.size}, &err));
    mw_vector_clear(&items);
    mw_vector_clear(&list);
}

static void a_name_is_not_cut_at_a_nul(void **state) {
    (void)state;
    mw_vector target = {0};
    mw_wire_append_bytes(&target, 1, "mine\0yours", 10);
    FAILS(MW_INVALID_ARGUMENT, "Target.name", try_decode(&pb__target__descriptor, &target, &err));
    mw_vector_clear(&target);
}

static void the_c_codes_are_those_of_the_protocol(void **state) {
    (void)state;
    const ProtobufCEnumDescriptor *codes = &pb__code__descriptor;
    for (unsigned i = 1; i < codes->n_values; i++) {
        char name[64];
        snprintf(name, sizeof name, "%s", codes->values[i].name + strlen("CODE_"));
        for (char *at = name; *at; at++)
            *at = (char)tolower(*at);
        assert_string_equal(mw_status_name(mw_status_from_wire(codes->values[i].value)), name);
        assert_int_not_equal(mw_status_to_grpc((mw_status)codes->values[i].value), 0);
    }
    assert_string_equal(mw_status_name((mw_status)codes->n_values), "unknown");
}

static void a_long_error_is_cut_to_valid_utf8(void **state) {
    (void)state;
    mw_error err;
    mw_error_set(&err, MW_INTERNAL, "é\xff");
    assert_string_equal(err.message, "é?");
    for (int i = 0; i < 12; i++)
        mw_error_set(&err, MW_INTERNAL, "%s%s", err.message, err.message);
    mw_value *value;
    assert_int_equal(mw_value_create(&value, NULL, "s", err.message), MW_OK);
    assert_string_equal(err.message + sizeof err.message - 4, "...");
    mw_value_destroy(value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_survive_a_trip_through_protobuf_c),
        cmocka_unit_test(checking_and_decoding_agree_on_damaged_bytes),
        cmocka_unit_test(a_tensor_that_fills_a_blob_is_not_copied),
        cmocka_unit_test(depth_is_refused_before_protobuf_c_sees_it),
        cmocka_unit_test(a_flood_of_empty_parts_runs_out_of_budget),
        cmocka_unit_test(a_name_is_not_cut_at_a_nul),
        cmocka_unit_test(the_c_codes_are_those_of_the_protocol),
        cmocka_unit_test(a_long_error_is_cut_to_valid_utf8),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
