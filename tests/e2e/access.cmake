# The tests of identities, permissions and limits.
add_library(mw_test_users STATIC users.c)
target_link_libraries(mw_test_users PUBLIC mw_test_wire)
mw_test(limits SOURCES limits_test.c LIBRARIES mw_test_users)
mw_test(permissions SOURCES permissions_test.c holdings.c trials.c LIBRARIES mw_test_users)
mw_test(revocation SOURCES revocation_test.c relay.c LIBRARIES mw_test_users)
mw_test(rotation SOURCES rotation_test.c LIBRARIES mw_test_users)

foreach(name admin audit site)
  add_test(NAME e2e/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test)
  set_tests_properties(e2e/${name} PROPERTIES
    ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR} TIMEOUT 300)
endforeach()
