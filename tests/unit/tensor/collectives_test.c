/* The CPU's collectives, with a thread for each rank. Only the main thread asserts. */
#include "api/clock.h"
#include "api/shape.h"
#include "gpu/collective/group.h"
#include "rig.h"
#include "switchboard.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RANKS_MAX = SWITCHBOARD_MAX,
    SMALL = MW_BALLOT_BODY_MAX / sizeof(float),
    PIECE = MW_PIECE_SIZE / sizeof(float),
    COUNT_MAX = 2 * PIECE + 1001,
    ALL_DIMS = 3
};

typedef struct rank {
    mw_links links;
    mw_links inner; /* what `links` passes posts on to */
    int posts_left; /* it dies at this post; never if negative */
    bool absent;
    mw_member member;
    void *state;
    mw_layout layout;
    mw_collective collective;
    float *input, *output;
    mw_outcome outcome;
    mw_error err;
} rank;

static unsigned short random_state[3];
static mw_shape shape;
static rank ranks[RANKS_MAX];
static uint32_t size;

static mw_status post_or_die(void *context, uint32_t to, uint64_t tag, mw_bytes data,
                             mw_error *err) {
    rank *self = ranks;
    while (self->inner.context != context)
        self++;
    if (self->posts_left == 0)
        return MW_FAIL(err, MW_KILLED, "killed");
    self->posts_left -= self->posts_left > 0;
    return self->inner.post(context, to, tag, data, err);
}

static void start(const char *shape_text, const char *hosts) {
    switchboard board;
    SUCCEEDS(mw_shape_parse(&shape, shape_text, &err));
    size = mw_shape_count(&shape);
    switchboard_init(&board, hosts);
    for (uint32_t i = 0; i < size; i++) {
        rank *r = &ranks[i];
        *r = (rank){.inner = switchboard_take(&board, i),
                    .posts_left = -1,
                    .member = {i, &shape, &mw_system_clock, &r->links, .patience = 60 * MW_SECOND},
                    .input = malloc(COUNT_MAX * sizeof(float)),
                    .output = malloc(COUNT_MAX * sizeof(float))};
        r->links = r->inner;
        r->links.post = post_or_die;
        SUCCEEDS(mw_host_collectives.create(&r->member, 0, NULL, &r->state, &err));
    }
}

static void start_flat(const char *hosts) {
    char text[32];
    snprintf(text, sizeof text, "unit=1,rank=%zu", strlen(hosts));
    start(text, hosts);
}

static void die(rank *r) {
    if (r->state) {
        mw_host_collectives.destroy(r->state);
        switchboard_hang_up(&r->inner);
    }
    r->state = NULL;
}

static void stop(void) {
    for (rank *r = ranks; r < ranks + size; r++) {
        die(r);
        free(r->input);
        free(r->output);
    }
}

static void prepare(uint32_t dims, mw_reduction reduction, int64_t count) {
    for (rank *r = ranks; r < ranks + size; r++) {
        r->layout = (mw_layout){.dtype = MW_FLOAT32, .dims = 1, .sizes = {count}, .strides = {1}};
        r->collective = (mw_collective){mw_party_over(&shape, r->member.rank, dims),
                                        .name = 5,
                                        .reduction = reduction,
                                        .layout = &r->layout,
                                        .input = r->input,
                                        .output = r->output};
        for (int64_t i = 0; i < count; i++)
            r->input[i] = (float)(erand48(random_state) * 2 - 1);
    }
}

static void *take_part(void *opaque) {
    rank *r = opaque;
    if (r->state && !r->absent)
        r->outcome = mw_host_collectives.submit(r->state, &r->collective, &r->err);
    if (r->posts_left == 0)
        die(r);
    return NULL;
}

static void run(void) {
    pthread_t threads[RANKS_MAX];
    uint32_t started = 0;
    while (started < size && !pthread_create(&threads[started], NULL, take_part, &ranks[started]))
        started++;
    for (uint32_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(started, size);
}

static double reference(const uint32_t *members, uint32_t count, int64_t index) {
    mw_reduction reduction = ranks[members[0]].collective.reduction;
    double total = ranks[members[0]].input[index];
    for (uint32_t i = 1; i < count; i++) {
        double next = ranks[members[i]].input[index];
        const double results[] = {[MW_SUM] = total + next,
                                  [MW_AVG] = total + next,
                                  [MW_PROD] = total * next,
                                  [MW_MIN] = fmin(total, next),
                                  [MW_MAX] = fmax(total, next)};
        total = results[reduction];
    }
    return reduction == MW_AVG ? total / count : total;
}

static void expect_group(const uint32_t *members, uint32_t count) {
    const rank *first = &ranks[members[0]];
    for (uint32_t i = 0; i < count; i++) {
        assert_int_equal(ranks[members[i]].outcome, MW_OUTCOME_DONE);
        assert_int_equal(
            memcmp(ranks[members[i]].output, first->output, mw_layout_bytes(&first->layout)), 0);
    }
    for (int64_t i = 0; i < first->layout.sizes[0]; i++)
        if (!(fabs(first->output[i] - reference(members, count, i)) < 2e-6))
            fail_msg("element %lld is %g", (long long)i, first->output[i]);
}

static void expect_success(void) {
    static const uint32_t everyone[RANKS_MAX] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    run();
    expect_group(everyone, size);
}

static void expect_failure(mw_outcome outcome, mw_status code, const char *text) {
    run();
    for (const rank *r = ranks; r < ranks + size; r++) {
        if (!r->state || r->absent)
            continue;
        assert_int_equal(r->outcome, outcome);
        FAILS(code, text, (err = r->err).code);
    }
}

static void every_spread_of_ranks_gets_the_same_right_bits(void **state) {
    (void)state;
    static const char *const spreads[] = {"0",    "00",    "01",    "000",   "012",   "011",
                                          "0011", "00000", "00011", "01234", "00122", "001122"};
    static const mw_reduction reductions[] = {MW_SUM, MW_AVG, MW_PROD, MW_MIN, MW_MAX};
    static const int64_t counts[] = {0, 1, 17, SMALL, SMALL + 1, PIECE + 3, 3, COUNT_MAX};
    for (size_t i = 0; i < sizeof spreads / sizeof *spreads; i++) {
        start_flat(spreads[i]);
        for (size_t j = 0; j < sizeof counts / sizeof *counts - (i % 4 != 3); j++) {
            prepare(ALL_DIMS, reductions[(i + j) % 5], counts[j]);
            expect_success();
        }
        stop();
    }
}

static void expect_part(const rank *r, size_t at, const rank *from, size_t start, size_t count) {
    assert_int_equal(r->outcome, MW_OUTCOME_DONE);
    assert_int_equal(memcmp(r->output + at, from->input + start, count * sizeof(float)), 0);
}

static void run_kind(mw_collective_kind kind, int64_t rows, int64_t count, uint32_t root) {
    prepare(ALL_DIMS, kind == MW_REDUCE_SCATTER ? MW_AVG : 0, rows * count);
    for (rank *r = ranks; r < ranks + size; r++) {
        SUCCEEDS(mw_layout_init(&r->layout, MW_FLOAT32, 2, (int64_t[]){rows, count}, &err));
        r->collective.kind = kind;
        r->collective.root = root;
        if (kind == MW_BROADCAST && r->member.rank != root)
            r->collective.input = NULL;
    }
    run();
}

static void check_exchanges(size_t count) {
    static const uint32_t everyone[RANKS_MAX] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    run_kind(MW_ALL_GATHER, 1, (int64_t)count, 0);
    for (uint32_t i = 0; i < size * size; i++)
        expect_part(&ranks[i / size], i % size * count, &ranks[i % size], 0, count);
    run_kind(MW_ALL_TO_ALL, size, (int64_t)count, 0);
    for (uint32_t i = 0; i < size * size; i++)
        expect_part(&ranks[i / size], i % size * count, &ranks[i % size], i / size * count, count);
    run_kind(MW_REDUCE_SCATTER, size, (int64_t)count, 0);
    for (size_t i = 0; i < size * count; i++)
        REQUIRE(fabs(ranks[i / count].output[i % count] - reference(everyone, size, (int64_t)i)) <
                2e-6);
    REQUIRE(size > 0);
    uint32_t root = (uint32_t)nrand48(random_state) % size;
    run_kind(MW_BROADCAST, size, (int64_t)count, root);
    for (uint32_t i = 0; i < size; i++)
        expect_part(&ranks[i], 0, &ranks[root], 0, size * count);
}

static void every_spread_of_ranks_exchanges_the_right_parts(void **state) {
    (void)state;
    static const char *const spreads[] = {"00", "01", "000", "012", "011", "0011", "00122"};
    for (size_t i = 0; i < sizeof spreads / sizeof *spreads; i++) {
        start_flat(spreads[i]);
        const size_t counts[] = {0, 1, 17, SMALL + 1, COUNT_MAX / size};
        for (size_t j = 0; j < sizeof counts / sizeof *counts; j++)
            check_exchanges(counts[j]);
        stop();
    }
}

static void a_sum_repeats_bit_for_bit(void **state) {
    (void)state;
    static float first[SMALL * 4];
    start_flat("00122");
    prepare(ALL_DIMS, MW_SUM, sizeof first / sizeof *first);
    expect_success();
    memcpy(first, ranks[0].output, sizeof first);
    for (int round = 0; round < 20; round++) {
        run();
        assert_memory_equal(ranks[round % 5].output, first, sizeof first);
    }
    stop();
}

static void no_two_groups_of_a_host_share_their_desks(void **state) {
    (void)state;
    enum {
        STREAMS = 16,
        GROUPS = 4 * STREAMS
    };
    mw_groups groups[GROUPS];
    start("host=2,gpu=4", "00001111");
    for (uint32_t i = 0; i < GROUPS; i++) {
        mw_party party = mw_party_over(&shape, i / STREAMS, 1);
        mw_group *group = NULL;
        groups[i] = (mw_groups){&ranks[i / STREAMS].member, i % STREAMS, NULL};
        SUCCEEDS(mw_groups_get(&groups[i], &party, &group, &err));
        assert_int_equal(atomic_fetch_add(&group->desks->steps, 1), 0);
    }
    for (uint32_t i = 0; i < GROUPS; i++)
        mw_groups_clear(&groups[i]);
    stop();
}

static void a_host_sends_no_more_than_it_must(void **state) {
    (void)state;
    start_flat("00112233");
    prepare(ALL_DIMS, MW_SUM, PIECE);
    expect_success();
    size_t sent = switchboard_sent(&ranks[0].inner) + switchboard_sent(&ranks[1].inner);
    assert_in_range(sent, MW_PIECE_SIZE * 3 / 2, MW_PIECE_SIZE * 3 / 2 + 1024);
    stop();
}

static void disagreement_names_both_ranks_and_harms_nothing_later(void **state) {
    (void)state;
    start_flat("0011");
    prepare(ALL_DIMS, MW_SUM, PIECE);
    ranks[3].layout.sizes[0] = 7;
    expect_failure(MW_OUTCOME_FAILED, MW_COLLECTIVE_FAILED,
                   "rank 2 (unit=0,rank=2) has the sum of float32[262144] for tensor 5, but rank 3 "
                   "(unit=0,rank=3) has the sum of float32[7]");
    prepare(ALL_DIMS, MW_SUM, 4);
    ranks[2].collective.reduction = ranks[3].collective.reduction = MW_MAX;
    expect_failure(MW_OUTCOME_FAILED, MW_COLLECTIVE_FAILED, "rank 2 (unit=0,rank=2) has the max");
    prepare(ALL_DIMS, MW_SUM, SMALL + 1);
    expect_success();
    stop();
}

static void poison_reaches_every_member_word_for_word(void **state) {
    (void)state;
    start_flat("00122");
    for (uint32_t failed = 0; failed < size; failed++) {
        prepare(ALL_DIMS, MW_SUM, failed % 2 ? 3 : SMALL + 1);
        ranks[failed].collective.poison = &(mw_error){MW_WRONG_SHAPE, "job.c:3: no good"};
        expect_failure(MW_OUTCOME_POISONED, MW_WRONG_SHAPE, "job.c:3: no good");
    }
    prepare(ALL_DIMS, MW_AVG, 9);
    expect_success();
    stop();
}

static void a_dead_member_fails_its_groups_and_no_others(void **state) {
    (void)state;
    start("host=2,gpu=3", "000111");
    die(&ranks[4]);
    prepare(ALL_DIMS, MW_SUM, 5);
    expect_failure(MW_OUTCOME_FAILED, MW_COLLECTIVE_FAILED, "rank 4 is gone");
    expect_failure(MW_OUTCOME_FAILED, MW_COLLECTIVE_FAILED, "rank 4 is gone");
    prepare(1, MW_SUM, SMALL + 1);
    run();
    expect_group((uint32_t[]){0, 3}, 2);
    expect_group((uint32_t[]){2, 5}, 2);
    assert_int_equal(ranks[1].outcome, MW_OUTCOME_FAILED);
    stop();
}

static void a_death_in_the_middle_fails_everybody(void **state) {
    (void)state;
    for (int posts = 0; posts < 8; posts += 3) {
        start_flat("0011");
        prepare(ALL_DIMS, MW_SUM, COUNT_MAX);
        ranks[3].posts_left = posts + 1;
        expect_failure(MW_OUTCOME_FAILED, MW_COLLECTIVE_FAILED, "rank 3 is gone");
        stop();
    }
}

static void a_member_that_never_comes_is_named_in_the_end(void **state) {
    (void)state;
    for (int apart = 0; apart < 2; apart++) {
        start_flat(apart ? "01" : "00");
        prepare(ALL_DIMS, MW_SUM, 1);
        ranks[0].member.patience = MW_SECOND / 100;
        ranks[1].absent = true;
        expect_failure(MW_OUTCOME_FAILED, MW_COLLECTIVE_FAILED, "waited 0.01 s for rank 1");
        stop();
    }
}

int main(void) {
    uint64_t seed = rig_choose_seed();
    random_state[1] = (unsigned short)seed;
    random_state[2] = (unsigned short)(seed >> 16);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spread_of_ranks_gets_the_same_right_bits),
        cmocka_unit_test(every_spread_of_ranks_exchanges_the_right_parts),
        cmocka_unit_test(a_sum_repeats_bit_for_bit),
        cmocka_unit_test(no_two_groups_of_a_host_share_their_desks),
        cmocka_unit_test(a_host_sends_no_more_than_it_must),
        cmocka_unit_test(disagreement_names_both_ranks_and_harms_nothing_later),
        cmocka_unit_test(poison_reaches_every_member_word_for_word),
        cmocka_unit_test(a_dead_member_fails_its_groups_and_no_others),
        cmocka_unit_test(a_death_in_the_middle_fails_everybody),
        cmocka_unit_test(a_member_that_never_comes_is_named_in_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
