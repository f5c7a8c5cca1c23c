# The tests of the sandbox, and of what an agent does about procs that misbehave.
mw_actor_module(mw_test_neighbours neighbours ${PROJECT_BINARY_DIR}/tests neighbours.c)
mw_actor_module(mw_test_vandals vandals ${PROJECT_BINARY_DIR}/tests vandals.c)
target_link_libraries(mw_test_vandals PRIVATE mw_channel)
target_include_directories(mw_test_vandals PRIVATE
                           $<TARGET_PROPERTY:mw_sdk_core,INTERFACE_INCLUDE_DIRECTORIES>)

add_library(mw_test_lasting_driver MODULE lasting_driver.c)
target_link_libraries(mw_test_lasting_driver PRIVATE mw_api_headers)
set_target_properties(mw_test_lasting_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lasting_driver)

foreach(name isolated_gpus isolation sandbox_limits scrub untrusted_procs)
  add_test(NAME e2e/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test)
  set_tests_properties(e2e/${name} PROPERTIES
    ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
