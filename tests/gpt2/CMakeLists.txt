mw_test(parts SOURCES parts_test.c tiny.c LIBRARIES mw_gpt2 milkweed)

add_executable(test_gpt2_tool tool.c tiny.c)
target_link_libraries(test_gpt2_tool PRIVATE mw_gpt2 milkweed m)
set_target_properties(test_gpt2_tool PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_test(NAME gpt2/program COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/program_test)
set_tests_properties(gpt2/program PROPERTIES
  ENVIRONMENT MW_BUILD_DIR=${PROJECT_BINARY_DIR} TIMEOUT 300)
