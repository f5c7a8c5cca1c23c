#include "server/channel/lane.h"
#include "tests/random.h"

#include <unistd.h>

typedef struct ends {
    mw_lane agent, actor;
} ends;

static int open_ends(void **state) {
    static ends both;
    int memory;
    SUCCEEDS(mw_lane_create(&both.agent, &memory, &err));
    SUCCEEDS(mw_lane_attach(&both.actor, memory, dup(both.agent.bell), &err));
    assert_int_equal(ftruncate(memory, 0), -1);
    close(memory);
    *state = &both;
    return 0;
}

static int close_ends(void **state) {
    mw_lane_close(&((ends *)*state)->agent);
    mw_lane_close(&((ends *)*state)->actor);
    return 0;
}

static void records_of_any_size_survive_the_wrap(void **state) {
    ends *both = *state;
    static uint8_t sent[MW_PAYLOAD_MAX + 256], received[MW_PAYLOAD_MAX];
    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = (uint8_t)random_below(256);
    uint64_t written = 0;
    for (uint64_t read = 0; read < 5000;) {
        mw_record record = {.size = random_below(random_below(4) ? 100 : MW_PAYLOAD_MAX + 1),
                            .sequence = written};
        if (random_below(3) && mw_lane_write(&both->agent, &record, sent + written % 256)) {
            written++;
            continue;
        }
        assert_int_equal(mw_lane_peek(&both->actor, &record),
                         read < written ? MW_PEEK_RECORD : MW_PEEK_EMPTY);
        if (read == written)
            continue;
        mw_lane_take(&both->actor, &record, received);
        REQUIRE(record.sequence == read && memcmp(received, sent + read % 256, record.size) == 0);
        read++;
    }
}

static bool bell_rang(const ends *both) {
    uint64_t rings;
    return read(both->agent.bell, &rings, sizeof rings) == sizeof rings;
}

static void only_a_sleeper_is_woken(void **state) {
    ends *both = *state;
    mw_record record = {0};
    for (int i = 0; i < 2; i++) {
        assert_true(mw_lane_write(&both->actor, &record, NULL));
        mw_lane_wake_agent(&both->actor);
        assert_int_equal(bell_rang(both), i == 0);
    }
    assert_true(mw_lane_write(&both->agent, &record, NULL));
    assert_null(mw_lane_claim_wake(&both->agent));
    mw_lane_doze(&both->actor);
    assert_true(mw_lane_write(&both->agent, &record, NULL));
    assert_non_null(mw_lane_claim_wake(&both->agent));
}

static void a_writer_that_found_no_room_is_woken_once(void **state) {
    ends *both = *state;
    mw_record record = {0};
    int rings = 0;
    while (mw_lane_write(&both->agent, &record, NULL))
        continue;
    while (mw_lane_peek(&both->actor, &record) == MW_PEEK_RECORD) {
        mw_lane_doze(&both->agent);
        mw_lane_take(&both->actor, &record, NULL);
        mw_lane_wake_agent(&both->actor);
        rings += bell_rang(both);
    }
    assert_int_equal(rings, 1);
}

static void a_record_that_lies_about_its_size_is_corrupt(void **state) {
    ends *both = *state;
    static const uint8_t payload[MW_PAYLOAD_MAX + 1];
    mw_record record = {.size = sizeof payload};
    assert_true(mw_lane_write(&both->actor, &record, payload));
    assert_int_equal(mw_lane_peek(&both->agent, &record), MW_PEEK_CORRUPT);
}

#define WITH_ENDS(test) cmocka_unit_test_setup_teardown(test, open_ends, close_ends)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_ENDS(records_of_any_size_survive_the_wrap),
        WITH_ENDS(only_a_sleeper_is_woken),
        WITH_ENDS(a_writer_that_found_no_room_is_woken_once),
        WITH_ENDS(a_record_that_lies_about_its_size_is_corrupt),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
