pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET GLOBAL openblas)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET GLOBAL sleef)

# Nothing is fused, so that ranks with different processors keep the same bits. No flag here changes
# a value.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:-ffp-contract=off;-fno-math-errno;-fno-trapping-math>")
if(NOT MW_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  set_source_files_properties(collective/combine.c cpu/lines.c cpu/map.c
                              PROPERTIES COMPILE_OPTIONS -O3)
endif()

# What backends stand on, plugins included.
add_library(mw_backend_kit STATIC
  clock.c collective/agree.c collective/ballot.c collective/combine.c collective/group.c
  collective/host.c kernels/plan.c)
mw_layer(mw_backend_kit)
target_link_libraries(mw_backend_kit PUBLIC mw_ops)

add_library(mw_engine STATIC
  backend.c cpu/device.c cpu/lines.c cpu/map.c cpu/product.c cpu/transcendental.c
  engine/doubts.c engine/engine.c engine/interpret.c engine/poison.c engine/pool.c engine/shards.c)
target_link_libraries(mw_engine PUBLIC mw_backend_kit
                                PRIVATE PkgConfig::OPENBLAS PkgConfig::SLEEF ${CMAKE_DL_LIBS})

if(MW_CUDA)
  add_subdirectory(cuda)
endif()
