/* Senders with small windows interleave chunked and whole messages at random. */
#include "server/proc/mailbox.h"
#include "tests/random.h"

enum {
    SENDERS = 3,
    THREADS = 2,
    WINDOW = 8,
    MESSAGES = 300
};

/* Each record costs one credit. */
typedef struct sender {
    uint64_t owed, sent, taken;
    struct {
        uint64_t sequence, left;
    } threads[THREADS];
} sender;

static void give_credit(void *context, uint64_t number, uint64_t credit) {
    sender *own = (sender *)context + number;
    REQUIRE(credit <= own->owed);
    own->owed -= credit;
}

/* Returns whether the thread could send a record. */
static bool try_send(mw_mailbox *mailbox, uint64_t number, int thread) {
    sender *own = (sender *)mailbox->context + number;
    bool continues = own->threads[thread].left > 0;
    if (own->owed >= WINDOW || (!continues && own->sent == MESSAGES))
        return false;
    mw_record record = {.kind = MW_RECORD_CHUNK, .size = 1, .credit = 1, .sender = number};
    if (!continues) {
        record.kind = MW_RECORD_CAST;
        record.total = own->threads[thread].left = random_below(4) ? 1 : 1 + random_below(30);
        own->threads[thread].sequence = own->sent++;
    }
    record.sequence = own->threads[thread].sequence;
    own->threads[thread].left--;
    own->owed++;
    uint8_t *payload;
    REQUIRE(mw_mailbox_add(mailbox, &record, &payload) && payload);
    *payload = (uint8_t)record.sequence;
    return true;
}

static bool try_take(mw_mailbox *mailbox) {
    mw_letter *letter = mw_mailbox_take(mailbox);
    if (!letter)
        return false;
    assert_int_equal(letter->head.sequence,
                     ((sender *)mailbox->context)[letter->head.sender].taken++);
    for (size_t i = 0; i < letter->head.total; i++)
        assert_int_equal(letter->argument->data[i], (uint8_t)letter->head.sequence);
    mw_letter_destroy(letter);
    return true;
}

static bool step(mw_mailbox *mailbox) {
    enum {
        MOVES = SENDERS * THREADS + 1
    };
    uint32_t first = random_below(MOVES);
    for (uint32_t i = 0; i < MOVES; i++) {
        uint32_t move = (first + i) % MOVES;
        if (move == MOVES - 1 ? try_take(mailbox)
                              : try_send(mailbox, move / THREADS, move % THREADS))
            return true;
    }
    return false;
}

static void no_schedule_deadlocks_or_reorders(void **state) {
    (void)state;
    for (int round = 0; round < 100; round++) {
        sender senders[SENDERS] = {0};
        mw_mailbox mailbox = {.give_credit = give_credit, .context = senders};
        while (step(&mailbox))
            continue;
        for (int i = 0; i < SENDERS; i++)
            assert_true(senders[i].taken == MESSAGES && senders[i].owed == 0);
    }
}

static void a_stalled_actor_stops_a_sender_within_a_window_of_its_first_message(void **state) {
    (void)state;
    for (int round = 0; round < 100; round++) {
        sender senders[SENDERS] = {0};
        mw_mailbox mailbox = {.give_credit = give_credit, .context = senders};
        int records = 0;
        while (try_send(&mailbox, 0, 0))
            records++;
        assert_int_equal(records, mailbox.ready->head.total - 1 + WINDOW);
        mw_mailbox_clear(&mailbox);
    }
}

static void chunks_past_a_messages_size_are_not_stored(void **state) {
    (void)state;
    mw_mailbox mailbox = {0};
    uint8_t *payload;
    assert_true(
        mw_mailbox_add(&mailbox, &(mw_record){.kind = MW_RECORD_CALL, .total = 4}, &payload));
    for (int i = 0; i < 2; i++) {
        assert_true(
            mw_mailbox_add(&mailbox, &(mw_record){.kind = MW_RECORD_CHUNK, .size = 5}, &payload));
        assert_null(payload);
    }
    mw_letter *letter = mw_mailbox_take(&mailbox);
    REQUIRE(letter && letter->overrun);
    mw_letter_destroy(letter);
}

/* So two actors that get the same records agree, however far each has read ahead. */
static void messages_are_handled_in_the_order_in_which_they_became_ready(void **state) {
    (void)state;
    static const mw_record records[] = {
        {.kind = MW_RECORD_CAST, .sender = 1, .sequence = 1, .total = 1},
        {.kind = MW_RECORD_CAST, .sender = 1, .sequence = 2},
        {.kind = MW_RECORD_CAST, .sender = 2, .sequence = 3},
        {.kind = MW_RECORD_CHUNK, .sender = 1, .sequence = 1, .size = 1},
        {.kind = MW_RECORD_CAST, .sender = 2, .sequence = 4},
    };
    static const uint64_t order[] = {3, 1, 2, 4};
    mw_mailbox mailbox = {0};
    uint8_t *payload;
    for (size_t i = 0; i < sizeof records / sizeof *records; i++)
        assert_true(mw_mailbox_add(&mailbox, &records[i], &payload));
    for (size_t i = 0; i < sizeof order / sizeof *order; i++) {
        mw_letter *letter = mw_mailbox_take(&mailbox);
        REQUIRE(letter && letter->head.sequence == order[i]);
        mw_letter_destroy(letter);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_schedule_deadlocks_or_reorders),
        cmocka_unit_test(a_stalled_actor_stops_a_sender_within_a_window_of_its_first_message),
        cmocka_unit_test(chunks_past_a_messages_size_are_not_stored),
        cmocka_unit_test(messages_are_handled_in_the_order_in_which_they_became_ready),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
