# The tests of ranks that die or stick in a collective, and of GPUs that fail.
foreach(name gpu_check)
  add_test(NAME e2e/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test)
  set_tests_properties(e2e/${name} PROPERTIES
    ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR} TIMEOUT 300)
endforeach()
