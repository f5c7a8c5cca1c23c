#include "server/service/placement.h"
#include "tests/expect.h"

static const mw_offer hosts[] = {
    {.name = "host10", .cpus = 8, .procs = 8, .gpus = 4, .free_gpus = 4},
    {.name = "host2", .cpus = 2, .procs = 4, .gpus = 4, .free_gpus = 1},
    {.name = "host3", .cpus = 8, .procs = 0},
};

static mw_status place(mw_offer offers[3], const char *text, mw_device device, mw_error *err) {
    mw_shape shape;
    MW_TRY(mw_shape_parse(&shape, text, err));
    return mw_placement_choose(offers, 3, &shape, device, err);
}

static void the_least_loaded_hosts_are_taken_in_the_order_of_their_names(void **state) {
    (void)state;
    mw_offer offers[3] = {hosts[0], hosts[1], hosts[2]};
    SUCCEEDS(place(offers, "hosts=2,gpu=4", MW_CPU, &err));
    assert_string_equal(offers[0].name, "host3");
    assert_string_equal(offers[1].name, "host10");
    SUCCEEDS(place(offers, "gpu=2,host=8", MW_CPU, &err));
    assert_string_equal(offers[0].name, "host3");
}

static void a_cuda_proc_needs_a_free_gpu_of_its_own(void **state) {
    (void)state;
    mw_offer offers[3] = {hosts[0], hosts[1], hosts[2]};
    SUCCEEDS(place(offers, "gpu=4", MW_CUDA, &err));
    assert_string_equal(offers[0].name, "host10");
    FAILS(MW_NO_CAPACITY, "2 of the cluster's 3 have that many, and 1 have them free",
          place(offers, "host=2,gpu=2", MW_CUDA, &err));
    for (int i = 0; i < 3; i++)
        offers[i].share_gpus = true;
    SUCCEEDS(place(offers, "host=2,gpu=2", MW_CUDA, &err));
    FAILS(MW_NO_CAPACITY, "", place(offers, "host=3", MW_CUDA, &err));
}

static void named_hosts_keep_their_order_and_must_fit(void **state) {
    (void)state;
    mw_offer offers[3] = {hosts[0], hosts[1], hosts[2]};
    char *names[] = {"host2", "host10", "host3"};
    mw_shape shape;
    SUCCEEDS(mw_shape_parse(&shape, "any=4", &err));
    SUCCEEDS(mw_placement_pick(offers, 3, names, 2, &shape, MW_CPU, &err));
    assert_string_equal(offers[0].name, "host2");
    assert_string_equal(offers[1].name, "host10");
    FAILS(MW_NO_CAPACITY, "2 GPUs on host host2, which has 1 free",
          mw_placement_pick(offers, 3, names, 2, &shape, MW_CUDA, &err));
    FAILS(MW_INVALID_ARGUMENT, "evenly among 3",
          mw_placement_pick(offers, 3, names, 3, &shape, MW_CPU, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_loaded_hosts_are_taken_in_the_order_of_their_names),
        cmocka_unit_test(a_cuda_proc_needs_a_free_gpu_of_its_own),
        cmocka_unit_test(named_hosts_keep_their_order_and_must_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
