mw_test(api SOURCES api_test.c LIBRARIES mw_rig)
mw_test(collectives SOURCES collectives_test.c LIBRARIES mw_rig)
mw_test(engine SOURCES engine_test.c program.c LIBRARIES mw_rig)
mw_test(example SOURCES example_test.c LIBRARIES mw_mnist mw_rig)
mw_test(hostile SOURCES hostile_test.c program.c LIBRARIES mw_rig)
mw_test(invoke SOURCES invoke_test.c program.c LIBRARIES mw_rig)
mw_test(kernels SOURCES kernels_test.c LIBRARIES mw_rig)
mw_test(placements SOURCES placements_test.c ../../gpu/trial.c LIBRARIES mw_rig)
mw_test(planner SOURCES planner_test.c LIBRARIES mw_rig)
mw_test(schedule SOURCES schedule_test.c LIBRARIES mw_rig)
mw_test(table SOURCES table_test.c LIBRARIES mw_rig)

if(TARGET mw_cuda_compiler)
  mw_test(compiler SOURCES compiler_test.c LIBRARIES mw_cuda_compiler)
endif()

add_test(NAME tensor/reference COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/reference_test)
set_tests_properties(tensor/reference PROPERTIES ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR})

# A user's program may be strict C11, and the operations are macros.
target_compile_options(test_tensor_api PRIVATE -Wpedantic)
