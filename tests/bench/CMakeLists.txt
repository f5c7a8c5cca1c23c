# Run by the script `floor`, not by CTest: timings depend on the machine.
add_executable(bench_grpc_echo grpc_echo.c)
target_link_libraries(bench_grpc_echo PRIVATE mw_auth PkgConfig::GRPC)
set_target_properties(bench_grpc_echo PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
