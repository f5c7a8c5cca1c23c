# The tests of actors as clients, of ports and of buffers.
foreach(name couriers reporters vaults)
  mw_actor_module(mw_test_${name} ${name} ${PROJECT_BINARY_DIR}/tests ${name}.c)
  target_include_directories(mw_test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/client/include
                             $<TARGET_PROPERTY:mw_test_headers,INTERFACE_INCLUDE_DIRECTORIES>)
endforeach()
foreach(name actor_messages actor_spawns buffers ports)
  mw_test(${name} SOURCES ${name}_test.c LIBRARIES mw_test_cluster)
  add_dependencies(test_e2e_${name} mw_test_couriers mw_test_reporters mw_test_vaults)
endforeach()

# The same on device memory, with one library that poses as both the CUDA runtime and the driver.
if(NOT TARGET mw_memory_cuda OR MW_SANITIZE)
  add_test(NAME e2e/device_buffers COMMAND sh -c "echo 'skipped: no CUDA, or sanitizers'; exit 77")
  set_tests_properties(e2e/device_buffers PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()
find_package(CUDAToolkit REQUIRED)
add_library(test_e2e_pretend_runtime SHARED pretend_driver.c pretend_runtime.c)
target_include_directories(test_e2e_pretend_runtime SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(test_e2e_pretend_runtime PRIVATE mw_api_headers)
set_target_properties(test_e2e_pretend_runtime PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/pretend_runtime)
add_test(NAME e2e/device_buffers COMMAND test_e2e_buffers libcuda.so.1)
set_tests_properties(e2e/device_buffers PROPERTIES TIMEOUT 300
  ENVIRONMENT LD_PRELOAD=${PROJECT_BINARY_DIR}/tests/pretend_runtime/libcuda.so.1)
