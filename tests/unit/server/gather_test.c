#include "api/convert.h"
#include "api/decode.h"
#include "api/limits.h"
#include "api/value_codec.h"
#include "server/routing/gather.h"
#include "tests/random.h"

enum {
    MEMBERS = 200
};

typedef struct outcome {
    mw_gather gather;
    int responses, lasts, replies;
    size_t largest;
    int answers[MEMBERS];
    double values[MEMBERS]; /* -1 for an error, -2 for what is no number */
} outcome;

static double number_in(const Pb__Reply *reply) {
    mw_value *value;
    double number = -2;
    if (reply->error)
        return -1;
    SUCCEEDS(mw_value_decode(mw_binary_bytes(reply->value), (mw_backing){0}, &value, &err));
    if (mw_value_kind(value) == MW_DOUBLE)
        number = value->real;
    mw_value_destroy(value);
    return number;
}

static void record(void *context, Pb__CallResponse *response) {
    outcome *out = context;
    size_t size = protobuf_c_message_get_packed_size(&response->base);
    out->largest = size > out->largest ? size : out->largest;
    out->responses++;
    out->lasts += !out->gather.missing;
    out->replies += (int)response->n_replies;
    for (size_t i = 0; i < response->n_replies; i++) {
        for (size_t j = 0; j < response->replies[i]->n_ranks; j++) {
            out->answers[response->replies[i]->ranks[j]]++;
            out->values[response->replies[i]->ranks[j]] = number_in(response->replies[i]);
        }
    }
}

static void begin(outcome *out, uint32_t size, mw_reducer reducer) {
    *out = (outcome){
        .gather = {
            .size = size, .missing = size, .reducer = reducer, .sink = record, .context = out}};
    SUCCEEDS(mw_gather_init(&out->gather, &err));
}

static void end(outcome *out) {
    assert_int_equal(out->lasts, 1);
    for (uint32_t rank = 0; rank < out->gather.size; rank++)
        assert_int_equal(out->answers[rank], 1);
    mw_gather_clear(&out->gather);
}

/* A number below 0 is an error. */
static bool answer(outcome *out, uint32_t rank, double number) {
    uint8_t bytes[9] = {MW_DOUBLE << 3 | 1};
    memcpy(bytes + 1, &number, sizeof number);
    if (number == -1)
        return mw_gather_add_error(&out->gather, rank, mw_error_to_pb(MW_CRASHED, "gone", "host"));
    return mw_gather_add_value(&out->gather, rank, (mw_bytes){bytes, sizeof bytes});
}

static void answer_in_any_order(outcome *out, const double *numbers) {
    while (out->gather.missing) {
        uint32_t rank = random_below(out->gather.size + 1);
        bool awaited = mw_gather_awaits(&out->gather, rank);
        assert_int_equal(answer(out, rank, awaited ? numbers[rank] : 0), awaited);
    }
}

static void equal_replies_are_sent_once(void **state) {
    (void)state;
    outcome out;
    double numbers[MEMBERS];
    for (int rank = 0; rank < MEMBERS; rank++)
        numbers[rank] = rank % 7 - 1;
    begin(&out, MEMBERS, MW_REDUCE_NONE);
    answer_in_any_order(&out, numbers);
    assert_true(out.responses == 1 && out.replies == 7);
    for (int rank = 0; rank < MEMBERS; rank++)
        assert_true(out.values[rank] == numbers[rank]);
    end(&out);
}

static void a_reduction_goes_in_rank_order_and_keeps_the_errors(void **state) {
    (void)state;
    /* Only this order gives 3. */
    static const double numbers[] = {1e16, 1, -1, -1e16, 3};
    for (int round = 0; round < 100; round++) {
        outcome out;
        begin(&out, 5, MW_REDUCE_SUM);
        answer_in_any_order(&out, numbers);
        assert_true(out.replies == 2 && out.values[0] == 3 && out.values[2] == -1);
        end(&out);
    }
}

static void large_replies_are_not_piled_into_one_response(void **state) {
    (void)state;
    static uint8_t bytes[4 + MW_MIB] = {MW_BYTES << 3 | 2, 0x80, 0x80, 0x40};
    outcome out;
    begin(&out, 20, MW_REDUCE_NONE);
    for (uint32_t rank = 0; rank < 20; rank++) {
        bytes[4] = (uint8_t)rank;
        assert_true(mw_gather_add_value(&out.gather, rank, (mw_bytes){bytes, sizeof bytes}));
    }
    assert_in_range(out.largest, MW_MIB, 3 * MW_MIB);
    end(&out);
}

static void a_result_that_outgrows_a_message_is_an_error(void **state) {
    (void)state;
    enum {
        ITEMS = 500000
    };
    static const char filler[12 * MW_MIB];
    static const mw_value *numbers[ITEMS];
    outcome out;
    begin(&out, 2, MW_REDUCE_SUM);
    /* Each reply has doubles where the other has small integers, and the sum has only doubles. */
    for (uint32_t rank = 0; rank < 2; rank++) {
        mw_value *kinds, *list, *reply;
        mw_vector bytes = {0};
        SUCCEEDS(mw_value_create(&kinds, &err, "[i, f]", 1, 1.0));
        for (size_t i = 0; i < ITEMS; i++)
            numbers[i] = mw_value_get_item(kinds, (i + rank) % 2);
        SUCCEEDS(mw_value_create_list(&list, numbers, ITEMS, &err));
        SUCCEEDS(mw_value_create(&reply, &err, "[v, T]", list,
                                 &(mw_array){MW_UINT8, 1, {sizeof filler}, filler}));
        REQUIRE(reply->encoded_size < MW_WHOLE_MAX);
        mw_value_encode(reply, mw_vector_extend(&bytes, reply->encoded_size));
        assert_true(mw_gather_add_value(&out.gather, rank, (mw_bytes){bytes.data, bytes.size}));
        mw_vector_clear(&bytes);
        mw_value_destroy(reply);
        mw_value_destroy(list);
        mw_value_destroy(kinds);
    }
    assert_true(out.values[0] == -1 && out.largest < MW_KIB);
    end(&out);
}

static void a_reply_with_one_stray_rank_changes_nothing(void **state) {
    (void)state;
    outcome out;
    Pb__Reply reply = PB__REPLY__INIT;
    reply.ranks = (uint32_t[]){0, 1, 0};
    reply.n_ranks = 3;
    begin(&out, 3, MW_REDUCE_NONE);
    assert_false(mw_gather_add(&out.gather, &reply));
    answer_in_any_order(&out, (double[]){1, 2, 3});
    end(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_replies_are_sent_once),
        cmocka_unit_test(a_reduction_goes_in_rank_order_and_keeps_the_errors),
        cmocka_unit_test(large_replies_are_not_piled_into_one_response),
        cmocka_unit_test(a_result_that_outgrows_a_message_is_an_error),
        cmocka_unit_test(a_reply_with_one_stray_rank_changes_nothing),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
