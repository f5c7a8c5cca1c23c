pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET GLOBAL cmocka)

# A cmocka program, run by CTest as <folder>/<name>. It exits with 77 if it skipped everything.
#   mw_test(NAME SOURCES file... LIBRARIES target...)
function(mw_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(target test_${folder}_${name})
  add_executable(${target} ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} mw_test_headers)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${folder}/${name} COMMAND ${target})
  set_tests_properties(${folder}/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

# Lets a test include "tests/expect.h" and the like.
add_library(mw_test_headers INTERFACE)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/layers/tests)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/layers/tests/tests SYMBOLIC)
target_include_directories(mw_test_headers INTERFACE ${PROJECT_BINARY_DIR}/layers/tests)
target_link_libraries(mw_test_headers INTERFACE PkgConfig::CMOCKA)

add_subdirectory(unit)
add_subdirectory(gpu)
add_subdirectory(torch)
add_subdirectory(e2e)
add_subdirectory(gpt2)
add_subdirectory(bench)
add_subdirectory(fuzz)
