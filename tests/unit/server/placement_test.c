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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_loaded_hosts_are_taken_in_the_order_of_their_names),
        cmocka_unit_test(a_cuda_proc_needs_a_free_gpu_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
