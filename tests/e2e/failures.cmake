# The tests of backtraces, supervision, restarts, silent hosts, draining and leaks.
mw_actor_module(mw_test_wreckers wreckers ${PROJECT_BINARY_DIR}/tests wreckers.c)
mw_actor_module(mw_test_bare_wreckers bare_wreckers ${PROJECT_BINARY_DIR}/tests wreckers.c)
target_compile_options(mw_test_wreckers PRIVATE -g)
target_compile_options(mw_test_bare_wreckers PRIVATE -g0)
mw_test(backtraces SOURCES backtraces_test.c LIBRARIES mw_test_cluster)
add_dependencies(test_e2e_backtraces mw_test_wreckers mw_test_bare_wreckers)

mw_actor_module(mw_test_parents parents ${PROJECT_BINARY_DIR}/tests parents.c)
target_include_directories(mw_test_parents PRIVATE ${PROJECT_SOURCE_DIR}/client/include)
mw_test(supervision SOURCES supervision_test.c LIBRARIES mw_test_cluster)
add_dependencies(test_e2e_supervision mw_test_parents)

mw_test(silence SOURCES silence_test.c LIBRARIES mw_test_cluster)
mw_test(cycles SOURCES cycles_test.c LIBRARIES mw_test_cluster)
mw_test(recovery SOURCES recovery_test.c relay.c LIBRARIES mw_test_cluster)
add_dependencies(test_e2e_recovery mw_test_couriers mw_test_parents)
mw_test(drain SOURCES drain_test.c LIBRARIES mw_test_cluster)
mw_test(keys SOURCES keys_test.c LIBRARIES mw_test_wire)
