# The tests that drive the programs from a shell.
mw_actor_module(test_e2e_cli_actor cli_actor ${PROJECT_BINARY_DIR}/tests cli_actor.c)

foreach(name cli_cert cli_dev cli_mesh grpcurl tls)
  add_test(NAME e2e/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test)
  set_tests_properties(e2e/${name} PROPERTIES
    ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
