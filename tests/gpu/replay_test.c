/* Recordings: interpreted, captured, and on "cuda" as graphs. */
#include "fixture.h"

static mw_recording *finish(mw_scope *r, mw_tensor *output) {
    mw_recording *recording = NULL;
    SUCCEEDS(mw_recording_create(r, &output, output != NULL, &recording, &err));
    mw_scope_destroy(r);
    return recording;
}

static mw_tensor *replay(mw_scope *s, const mw_recording *recording, mw_tensor *input) {
    mw_tensor *result;
    return mw_replay(s, recording, &input, input != NULL, &result, 1);
}

static bool has_capture(mw_scope *s) {
    return item(mw_select(s, mw_memory_stats(s), 0, MW_MEMORY_REPLAYS), NULL) > 0;
}

static mw_tensor *step(mw_scope *s, mw_tensor *weight, mw_tensor *x, mw_reduction reduction) {
    mw_tensor *grad;
    mw_tensor *loss = mw_mean(s, mw_square(s, mw_tanh(s, mw_matmul(s, x, weight))));
    mw_grad(s, loss, &weight, &grad, 1, .reduction = reduction);
    mw_sgd_step_(s, weight, NULL, grad, 0.5, 0);
    return loss;
}

static void train_both_ways(mw_scope *s, mw_reduction reduction) {
    mw_tensor *direct = mw_normal(s, 0, 0.3, 8, 4);
    mw_tensor *replayed = mw_requires_grad_(s, mw_clone(s, direct));
    mw_requires_grad_(s, direct);
    mw_scope *r = mw_scope_create_recording(s);
    mw_recording *recording =
        finish(r, step(r, replayed, mw_parameter(r, MW_FLOAT32, 16, 8), reduction));
    mw_tensor *losses[2][8];
    for (int i = 0; i < 8; i++) {
        mw_tensor *x = mw_normal(s, 0, 1, 16, 8);
        losses[0][i] = step(s, direct, x, reduction);
        losses[1][i] = replay(s, recording, x);
    }
    for (int i = 0; i < 8; i++)
        assert_true(item(losses[0][i], NULL) == item(losses[1][i], NULL));
    HOLDS(mw_all(s, mw_eq(s, direct, replayed)), "gpu=1", 1);
    assert_true(has_capture(s) == !reduction);
    mw_recording_destroy(recording);
    assert_false(has_capture(s));
}

static void replays_train_as_the_operations_do(void **state) {
    fixture *f = *state;
    train_both_ways(f->scope, 0);
    train_both_ways(f->scope, MW_AVG);
    train_both_ways(scope_on(f, "", 3), 0);
    train_both_ways(scope_on(f, "", 3), MW_AVG);
}

static void replays_follow_a_step_and_a_rate_that_are_tensors(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *start = mw_normal(s, 0, 1, 700);
    mw_tensor *kept[2][4]; /* direct and replayed: AdamW's weight, its averages, and SGD's weight */
    for (int i = 0; i < 8; i++)
        kept[i / 4][i % 4] = i % 4 % 3 ? mw_zeros_like(s, start) : mw_clone(s, start);
    mw_tensor *count = mw_apply(s, "zeros", MW_INTS(MW_INT64));
    mw_tensor *rate = mw_scalar(s, 0.25);
    mw_scope *r = mw_scope_create_recording(s);
    mw_tensor *grad = mw_clone(r, mw_parameter(r, MW_FLOAT32, 700));
    mw_add_(r, count, 1);
    mw_adamw_step_(r, kept[1][0], kept[1][1], kept[1][2], grad, count, rate, 0.9, 0.99, 1e-8, 0.1);
    mw_sgd_step_(r, kept[1][3], NULL, grad, rate, 0);
    mw_mul_(r, rate, 0.5);
    mw_recording *recording = finish(r, NULL);
    for (int i = 1; i <= 6; i++) {
        mw_tensor *g = mw_normal(s, 0, 1, 700);
        double lr = 0.5 / (1 << i);
        mw_adamw_step_(s, kept[0][0], kept[0][1], kept[0][2], g, i, lr, 0.9, 0.99, 1e-8, 0.1);
        mw_sgd_step_(s, kept[0][3], NULL, g, lr, 0);
        mw_replay(s, recording, &g, 1, NULL, 0);
    }
    assert_true(has_capture(s));
    HOLDS(count, NULL, 6);
    for (int i = 0; i < 4; i++)
        assert_true(item(mw_amax(s, mw_abs(s, mw_sub(s, kept[0][i], kept[1][i]))), NULL) < 1e-6);
    REFUSED(MW_WRONG_SHAPE, "lr must be a number or have no dimensions",
            mw_sgd_step_(s, kept[0][3], NULL, start, start, 0));
    mw_recording_destroy(recording);
}

static void each_replay_draws_new_numbers(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_scope *r = mw_scope_create_recording(s);
    mw_recording *recording = finish(r, mw_uniform(r, 0, 1, 1));
    mw_tensor *drawn[5];
    for (int i = 0; i < 5; i++)
        drawn[i] = replay(s, recording, NULL);
    mw_manual_seed(s, 0);
    for (int i = 0; i < 5; i++)
        assert_true(item(drawn[i], NULL) == item(mw_uniform(s, 0, 1, 1), NULL));
    mw_recording_destroy(recording);
}

static void a_parameter_that_is_written_is_the_input_itself(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_scope *r = mw_scope_create_recording(s);
    mw_recording *recording =
        finish(r, mw_mul(r, mw_add_(r, mw_parameter(r, MW_FLOAT32, 1), 1), 2));
    mw_tensor *counters[] = {mw_zeros(s, MW_FLOAT32, 1), mw_zeros(s, MW_FLOAT32, 1)};
    for (int i = 0; i < 40; i++) {
        int uses = i - (i + 4) / 8 * 4 + 1;
        HOLDS(replay(s, recording, counters[i / 4 % 2]), NULL, 2 * uses);
    }
    HOLDS(counters[0], NULL, 20);
    mw_recording_destroy(recording);
}

static void one_replays_poison_does_not_reach_the_next(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *table = mw_arange(s, MW_FLOAT32, 0, 6, 1);
    mw_scope *r = mw_scope_create_recording(s);
    mw_recording *recording =
        finish(r, mw_neg(r, mw_index_select(r, table, 0, mw_parameter(r, MW_INT64, 1))));
    static const int indices[] = {9, 1, 2, 3, 9, 4, 9, 5};
    mw_tensor *results[8];
    for (int i = 0; i < 8; i++)
        results[i] = replay(s, recording, mw_full(s, MW_INT64, indices[i], 1));
    for (int i = 0; i < 8; i++) {
        if (indices[i] == 9)
            SPOILT(MW_INVALID_ARGUMENT, "the index 9 is out of range", results[i], NULL);
        else
            HOLDS(results[i], NULL, -indices[i]);
    }
    assert_true(has_capture(s));
    SPOILT(MW_INVALID_ARGUMENT, "the index 9", replay(s, recording, mw_to(s, results[0], MW_INT64)),
           NULL);
    HOLDS(replay(s, recording, mw_ones(s, MW_INT64, 1)), NULL, -1);
    mw_tensor_drop(table);
    SPOILT(MW_TENSOR_DROPPED, "replay_test.c:", replay(s, recording, mw_ones(s, MW_INT64, 1)),
           NULL);
    mw_recording_destroy(recording);
}

static void mistakes_are_refused_at_the_call(void **state) {
    fixture *f = *state;
    mw_scope *s = f->scope;
    mw_scope *r = keep_scope(f, mw_scope_create_recording(s));
    mw_tensor *inner = mw_relu(r, mw_parameter(r, MW_FLOAT32, 2, 2));
    mw_recording *recording = NULL;
    SUCCEEDS(mw_recording_create(r, &inner, 1, &recording, &err));
    REFUSED(MW_INVALID_ARGUMENT, "exists only inside its recording", mw_relu(s, inner));
    REFUSED(MW_INVALID_ARGUMENT, "recording has ended", mw_relu(r, inner));
    REFUSED(MW_WRONG_SHAPE, "input 0 is float32[3], not float32[2,2]",
            replay(s, recording, mw_ones(s, MW_FLOAT32, 3)));
    REFUSED(MW_WRONG_SHAPE, "not contiguous",
            replay(s, recording, mw_t(s, mw_ones(s, MW_FLOAT32, 2, 2))));
    REFUSED(MW_INVALID_ARGUMENT, "takes 1 inputs", replay(s, recording, NULL));
    REFUSED(MW_WRONG_STREAM, "made for stream 0", replay(scope_on(f, "", 1), recording, NULL));
    REFUSED(MW_INVALID_ARGUMENT, "a scope that is recording", mw_parameter(s, MW_FLOAT32, 1));
    mw_recording_destroy(recording);

    r = keep_scope(f, mw_scope_create_recording(s));
    mw_borrow(keep_scope(f, mw_scope_create_like(r)), mw_scalar(s, 1));
    FAILS(MW_UNSUPPORTED, "cannot be part of a recording",
          mw_recording_create(r, NULL, 0, &recording, &err));
}

static void a_refused_replay_poisons_what_it_would_have_updated(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_scope *r = mw_scope_create_recording(s);
    mw_tensor *weights = mw_zeros(s, MW_FLOAT32, 2);
    mw_tensor *step = mw_ones(s, MW_FLOAT32, 2);
    mw_tensor *wrong = mw_ones(s, MW_FLOAT32, 3);
    mw_add_(r, mw_view(r, weights, 2), mw_mul(r, mw_parameter(r, MW_FLOAT32, 2), step));
    mw_recording *recording = finish(r, NULL);
    REFUSED(MW_WRONG_SHAPE, "input 0", mw_replay(s, recording, &wrong, 1, NULL, 0));
    SPOILT(MW_WRONG_SHAPE, "replay: input 0 is float32[3]", weights, NULL);
    HOLDS(step, NULL, 1, 1);
    mw_recording_destroy(recording);
}

int check_replay(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(replays_train_as_the_operations_do, start_two, stop),
        cmocka_unit_test_setup_teardown(replays_follow_a_step_and_a_rate_that_are_tensors,
                                        start_one, stop),
        cmocka_unit_test_setup_teardown(each_replay_draws_new_numbers, start_one, stop),
        cmocka_unit_test_setup_teardown(a_parameter_that_is_written_is_the_input_itself, start_one,
                                        stop),
        cmocka_unit_test_setup_teardown(one_replays_poison_does_not_reach_the_next, start_one,
                                        stop),
        cmocka_unit_test_setup_teardown(a_refused_replay_poisons_what_it_would_have_updated,
                                        start_one, stop),
        cmocka_unit_test_setup_teardown(mistakes_are_refused_at_the_call, start_one, stop),
    };
    return cmocka_run_group_tests_name("replay", tests, NULL, NULL);
}
