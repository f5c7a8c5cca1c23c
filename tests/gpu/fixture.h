/* cmocka's set-up and tear-down for checks on a rig. The state is a fixture. */
#ifndef MW_TESTS_GPU_FIXTURE_H
#define MW_TESTS_GPU_FIXTURE_H

#include "rig.h"
#include "tests/shards.h"

typedef struct fixture {
    rig *mesh;
    mw_device device;
    mw_scope *scope;
    mw_scope *others[16];
    size_t other_count;
} fixture;

/* As rig_choose_device does. */
void fixture_choose_device(int argc, char **argv);

/* One rank; gpu=2 on one host; and host=2,gpu=2 on two. */
int start_one(void **state);
int start_two(void **state);
int start_four(void **state);
int stop(void **state);

/* These give a scope that the fixture destroys. The first is on a slice, or with "" on the whole.
 */
mw_scope *scope_on(fixture *f, const char *slice, uint32_t stream);
mw_scope *keep_scope(fixture *f, mw_scope *scope);

/* The groups of engine_test.c, a file each. They give their number of failures. */
int check_collective(void);
int check_functions(void);
int check_meshes(void);
int check_pipeline(void);
int check_replay(void);
int check_sharding(void);
int check_streams(void);

#endif
