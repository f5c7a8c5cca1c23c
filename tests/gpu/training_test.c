/* The example's own training code, on a tenth of the data, from $MW_DATA or Debian's folder. */
#include "client/examples/mnist/score.h"
#include "client/examples/mnist/train.h"
#include "rig.h"

#include <math.h>
#include <stdlib.h>

static mw_device device;

typedef struct outcome {
    dataset train, test;
    double loss, accuracy;
} outcome;

static mw_status note(void *context, int epoch, double loss, const int64_t *predictions,
                      mw_error *err) {
    outcome *out = context;
    confusion matrix = {0};
    MW_TRY(confusion_add(&matrix, out->test.labels, predictions, out->test.ranks * out->test.rows,
                         err));
    out->loss = loss;
    out->accuracy = confusion_accuracy(&matrix);
    print_message("epoch %d: loss %.4f, accuracy %.4f\n", epoch, loss, out->accuracy);
    return MW_OK;
}

static outcome run(const char *shape, const char *hosts, mw_device on, int images, int epochs) {
    const char *folder = getenv("MW_DATA");
    rig *mesh = rig_create(shape, hosts, on);
    mw_engines *engines = rig_get_engines(mesh);
    uint32_t ranks = mw_shape_count(mw_engines_get_shape(engines));
    outcome out = {0};
    folder = folder ? folder : "/usr/share/datasets/fashion-mnist";
    SUCCEEDS(dataset_load(&out.train, folder, "train", images, ranks, &err));
    SUCCEEDS(dataset_load(&out.test, folder, "t10k", 1000, ranks, &err));
    SUCCEEDS(train(engines, &(training){&out.train, &out.test, epochs, note, &out}, &err));
    SUCCEEDS(mw_engines_sync(engines, &err));
    rig_destroy(mesh);
    dataset_clear(&out.train);
    dataset_clear(&out.test);
    return out;
}

static void expect_learning(outcome out) {
    assert_true(out.loss < 0.6);
    assert_true(out.accuracy > 0.76);
}

static void one_rank_learns(void **state) {
    (void)state;
    expect_learning(run("", "0", device, 6000, 3));
}

static void three_ranks_learn_from_batches_that_do_not_divide(void **state) {
    (void)state;
    expect_learning(run("gpu=3", "001", device, 6000, 3));
}

/* On "cpu" this shows that a run repeats. */
static void two_ranks_follow_the_cpu_backend(void **state) {
    (void)state;
    double expected = run("gpu=2", "00", MW_CPU, 1000, 1).loss;
    double loss = run("gpu=2", "01", device, 1000, 1).loss;
    assert_true(fabs(loss - expected) <= (device == MW_CPU ? 0 : 1e-3));
}

int main(int argc, char **argv) {
    device = rig_choose_device(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_rank_learns),
        cmocka_unit_test(three_ranks_learn_from_batches_that_do_not_divide),
        cmocka_unit_test(two_ranks_follow_the_cpu_backend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
