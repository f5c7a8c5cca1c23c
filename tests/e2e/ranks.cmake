# The tests of ranks that die or stick in a collective, and of GPUs that fail.
mw_actor_module(mw_test_frail_engine frail_engine ${PROJECT_BINARY_DIR}/tests frail_engine.c)
target_link_libraries(mw_test_frail_engine PRIVATE mw_engine_actor)
target_link_options(mw_test_frail_engine PRIVATE LINKER:--wrap=mw_backend_load)
foreach(name dead_ranks stuck_ranks)
  mw_test(${name} SOURCES ${name}_test.c LIBRARIES mw_test_cluster)
  add_dependencies(test_e2e_${name} mw_test_frail_engine)
endforeach()

mw_actor_module(mw_test_cuda_user cuda_user ${PROJECT_BINARY_DIR}/tests cuda_user.c)
foreach(name gpu_check gpu_fault)
  add_test(NAME e2e/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test)
  set_tests_properties(e2e/${name} PROPERTIES
    ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
