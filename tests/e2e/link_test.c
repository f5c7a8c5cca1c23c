/* Link on the wire, from a client that may break its rules. */
#include "api/limits.h"
#include "tests/e2e/gate.h"
#include "tests/e2e/subject.h"

static void a_link_drops_repeats_and_acknowledges(void **state) {
    static const int sequences[] = {1, 2, 1, 2, 3, 3, 4};
    letter out;
    uint64_t acknowledged = 0;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "", "step");
    for (size_t i = 0; i < sizeof sequences / sizeof *sequences; i++) {
        enclose_step(&out, sequences[i] - 1, 0);
        send_on_link(link, (uint64_t)sequences[i], PB__REQUEST__KIND_CAST, &out.cast, 0);
    }
    rpc_end_input(link);
    for (const Pb__LinkResponse *batch;
         (batch = rpc_receive(link, &pb__link_response__descriptor));)
        acknowledged = batch->responses[batch->n_responses - 1]->acknowledged;
    SUCCEEDS(rpc_close(link, NULL, &err));
    assert_int_equal(acknowledged, 4);
    assert_int_equal(await_int(mw_call(second, "count", "")), 4);

    link = rpc_open(*state, "alice", MESH("Link"));
    send_on_link(link, 2, PB__REQUEST__KIND_CAST, &out.cast, 0);
    FAILS(MW_PROTOCOL_ERROR, "2 came where 1 was due", rpc_close(link, NULL, &err));
    mw_vector_clear(&out.argument);
}

static void a_link_that_ignores_its_credit_is_ended_with_no_gap_left(void **state) {
    letter out;
    int gate = hold_actor(*state, second);
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "step");
    for (int number = 0; number < 12; number++) {
        enclose_step(&out, number, MW_MIB);
        send_on_link(link, (uint64_t)number + 1, PB__REQUEST__KIND_CAST, &out.cast, 0);
    }
    FAILS(MW_MAILBOX_FULL, "no credit left", rpc_close(link, NULL, &err));
    close(gate);
    assert_int_equal(await_int(mw_call(second, "count", "")), 8);
    mw_vector_clear(&out.argument);
}

static void an_unfinished_message_holds_up_only_its_own_sender(void **state) {
    letter out;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "quit");
    send_on_link(link, 1, PB__REQUEST__KIND_CAST, &out.cast, MW_MIB);
    address(&out, "host=1", "step");
    enclose_step(&out, 0, 0);
    send_on_link(link, 2, PB__REQUEST__KIND_CAST, &out.cast, 0);
    mw_vector_clear(&out.argument);
    for (uint64_t acknowledged = 0; acknowledged < 2;) {
        const Pb__LinkResponse *batch = rpc_receive(link, &pb__link_response__descriptor);
        REQUIRE(batch);
        acknowledged = batch->responses[batch->n_responses - 1]->acknowledged;
    }
    assert_int_equal(await_int(mw_call(second, "count", "")), 0);
    rpc_abandon(link);
    while (await_int(mw_call(second, "count", "")) != 1)
        continue;
}

static void a_reader_that_leaves_frees_an_actor_in_a_large_reply(void **state) {
    letter out;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "produce");
    enclose(&out, "i", 200 << 20);
    send_on_link(link, 1, PB__REQUEST__KIND_CALL, &out.call, 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(rpc_receive(link, &pb__link_response__descriptor));
    /* The reply is paced by its reader, and is not piled up in the daemons. */
    mw_future *behind = mw_call(second, "count", "");
    FAILS(MW_TIMEOUT, "", mw_future_wait(behind, 1, &err));
    rpc_abandon(link);
    assert_int_equal(await_int(behind), 0);
    mw_vector_clear(&out.argument);
}

static void small_replies_are_paced_by_their_reader_too(void **state) {
    letter out;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "produce");
    enclose(&out, "i", 60000);
    for (uint64_t sequence = 1; sequence <= 3000; sequence++)
        send_on_link(link, sequence, PB__REQUEST__KIND_CALL, &out.call, 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(rpc_receive(link, &pb__link_response__descriptor));
    mw_future *behind = mw_call(second, "count", "");
    FAILS(MW_TIMEOUT, "", mw_future_wait(behind, 1, &err));
    SUCCEEDS(rpc_close(link, NULL, &err));
    assert_int_equal(await_int(behind), 0);
    mw_vector_clear(&out.argument);
}

static void short_links_cannot_fill_a_mailbox_without_bound(void **state) {
    letter out;
    int gate = hold_actor(*state, second);
    int accepted = 0;
    address(&out, "host=1", "step");
    for (mw_status status = MW_OK; status == MW_OK && accepted < 20; accepted += !status) {
        rpc *link = rpc_open(*state, "alice", MESH("Link"));
        enclose_step(&out, accepted, 15 * MW_MIB);
        send_on_link(link, 1, PB__REQUEST__KIND_CAST, &out.cast, 0);
        rpc_end_input(link);
        for (const Pb__LinkResponse *batch;
             (batch = rpc_receive(link, &pb__link_response__descriptor));)
            for (size_t i = 0; i < batch->n_responses; i++)
                if (batch->responses[i]->kind_case == PB__RESPONSE__KIND_ERROR)
                    status = (mw_status)batch->responses[i]->error->code;
        SUCCEEDS(rpc_close(link, NULL, &err));
        REQUIRE(status == MW_OK || status == MW_MAILBOX_FULL);
    }
    FAILS(MW_MAILBOX_FULL, "departed", rpc_run(*state, MESH("Cast"), &out.cast.base, &err));
    close(gate);
    /* 128 MiB, and the window of the client that holds the gate. */
    assert_int_equal(accepted, 10);
    assert_int_equal(await_int(mw_call(second, "count", "")), 10);
    mw_vector_clear(&out.argument);
}

static void a_refusal_gives_credit_back_and_missing_chunks_end_the_link(void **state) {
    letter out;
    uint64_t credit = 0;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "count");
    out.target.incarnation = 9;
    send_on_link(link, 1, PB__REQUEST__KIND_CALL, &out.call, 0);
    for (bool refused = false; !refused;) {
        const Pb__LinkResponse *batch = rpc_receive(link, &pb__link_response__descriptor);
        REQUIRE(batch);
        for (size_t i = 0; i < batch->n_responses; i++) {
            const Pb__Response *response = batch->responses[i];
            credit +=
                response->kind_case == PB__RESPONSE__KIND_CREDIT ? response->credit->bytes : 0;
            refused |= response->last;
        }
    }
    assert_int_equal(credit, MW_MESSAGE_COST);
    out.target.incarnation = 0;
    send_on_link(link, 2, PB__REQUEST__KIND_CALL, &out.call, MW_MIB);
    FAILS(MW_PROTOCOL_ERROR, "last chunk", rpc_close(link, NULL, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SUBJECT(a_link_drops_repeats_and_acknowledges),
        WITH_SUBJECT(a_link_that_ignores_its_credit_is_ended_with_no_gap_left),
        WITH_SUBJECT(an_unfinished_message_holds_up_only_its_own_sender),
        WITH_SUBJECT(a_reader_that_leaves_frees_an_actor_in_a_large_reply),
        WITH_SUBJECT(small_replies_are_paced_by_their_reader_too),
        WITH_SUBJECT(short_links_cannot_fill_a_mailbox_without_bound),
        WITH_SUBJECT(a_refusal_gives_credit_back_and_missing_chunks_end_the_link),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
