mw_actor_module(mw_test_actors actors ${PROJECT_BINARY_DIR}/tests actors.c)

add_library(mw_test_cluster STATIC cluster.c)
target_link_libraries(mw_test_cluster PUBLIC milkweed mw_auth mw_test_headers)
target_compile_definitions(mw_test_cluster PUBLIC
  MW_BUILD_DIR="${PROJECT_BINARY_DIR}" MW_TEST_ACTORS="${PROJECT_BINARY_DIR}/tests/actors.so")
add_dependencies(mw_test_cluster milkweedd mw_test_actors)

mw_test(messages SOURCES messages_test.c LIBRARIES mw_test_cluster)
mw_test(tensor SOURCES tensor_test.c LIBRARIES mw_test_cluster)
add_dependencies(test_e2e_tensor milkweed-mnist mw_engine_module)
