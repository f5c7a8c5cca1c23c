add_library(mw_rig STATIC rig.c switchboard.c)
target_include_directories(mw_rig PUBLIC .)
target_link_libraries(mw_rig PUBLIC mw_tensors mw_tensor_files mw_engine mw_test_headers)

add_custom_target(gpu_checks)
if(TARGET mw_backend_cuda)
  add_dependencies(gpu_checks mw_backend_cuda)
endif()

# A check that runs once for each backend, and goes into the bundle.
function(mw_gpu_check name)
  mw_test(${name} ${ARGN} mw_rig)
  add_test(NAME gpu/${name}_cuda COMMAND test_gpu_${name} cuda)
  set_tests_properties(gpu/${name}_cuda PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  add_dependencies(gpu_checks test_gpu_${name})
endfunction()

mw_gpu_check(conformance SOURCES conformance_test.c trial.c LIBRARIES)
mw_gpu_check(engine
  SOURCES engine_test.c collective_test.c fixture.c meshes_test.c replay_test.c
          pipeline_test.c sharding_test.c streams_test.c
  LIBRARIES)
target_sources(test_gpu_engine PRIVATE functions.c functions_test.c)
mw_gpu_check(training SOURCES training_test.c LIBRARIES mw_mnist)
