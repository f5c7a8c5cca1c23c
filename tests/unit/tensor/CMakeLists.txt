mw_test(api SOURCES api_test.c LIBRARIES mw_rig)
mw_test(collectives SOURCES collectives_test.c LIBRARIES mw_rig)
mw_test(engine SOURCES engine_test.c program.c LIBRARIES mw_rig)
mw_test(example SOURCES example_test.c LIBRARIES mw_mnist mw_rig)
mw_test(hostile SOURCES hostile_test.c program.c LIBRARIES mw_rig)
mw_test(kernels SOURCES kernels_test.c LIBRARIES mw_rig)

# A user's program may be strict C11, and the operations are macros.
target_compile_options(test_tensor_api PRIVATE -Wpedantic)
