mw_test(api SOURCES api_test.c LIBRARIES mw_rig)
mw_test(collectives SOURCES collectives_test.c LIBRARIES mw_rig)
mw_test(engine SOURCES engine_test.c program.c LIBRARIES mw_rig)
mw_test(example SOURCES example_test.c LIBRARIES mw_mnist mw_rig)
mw_test(hostile SOURCES hostile_test.c program.c LIBRARIES mw_rig)
mw_test(inquest SOURCES inquest_test.c LIBRARIES mw_backend_kit)
mw_test(invoke SOURCES invoke_test.c program.c LIBRARIES mw_rig)
mw_test(kernels SOURCES kernels_test.c LIBRARIES mw_rig)
mw_test(placements SOURCES placements_test.c ../../gpu/trial.c LIBRARIES mw_rig)
mw_test(planner SOURCES planner_test.c LIBRARIES mw_rig)
mw_test(schedule SOURCES schedule_test.c LIBRARIES mw_rig)
mw_test(table SOURCES table_test.c LIBRARIES mw_rig)

if(TARGET mw_backend_cuda)
  find_package(CUDAToolkit REQUIRED)
  mw_test(nccl LIBRARIES mw_rig SOURCES nccl_test.c pretend_nccl.c
          ${PROJECT_SOURCE_DIR}/gpu/cuda/communicator.c ${PROJECT_SOURCE_DIR}/gpu/cuda/nccl.c)
  target_include_directories(test_tensor_nccl SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_INCLUDE_DIR})
else()
  add_test(NAME tensor/nccl COMMAND sh -c "echo 'skipped: no headers of CUDA and NCCL'; exit 77")
  set_tests_properties(tensor/nccl PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TARGET mw_cuda_compiler)
  mw_test(compiler SOURCES compiler_test.c LIBRARIES mw_cuda_compiler)
endif()

add_test(NAME tensor/reference COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/reference_test)
set_tests_properties(tensor/reference PROPERTIES ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR})

# A user's program may be strict C11, and the operations are macros.
target_compile_options(test_tensor_api PRIVATE -Wpedantic)
