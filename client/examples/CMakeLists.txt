# The example milkweed-NAME, from main.c, with its actors in NAME.so.
function(mw_example name folder)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE sources)
  mw_actor_module(mw_${folder}_actors ${folder} ${MW_PRIVATE_DIR}/examples ${sources})
  target_include_directories(mw_${folder}_actors PRIVATE ../include)
  target_link_libraries(mw_${folder}_actors PRIVATE m)
  add_executable(milkweed-${name} ${folder}/main.c)
  target_link_libraries(milkweed-${name} PRIVATE milkweed)
  add_dependencies(milkweed-${name} mw_${folder}_actors)
endfunction()

add_subdirectory(gpt2)
add_subdirectory(mnist)
mw_example(cartpole cartpole generator.c learner.c)
mw_example(parameter-server parameter_server server.c worker.c)
target_link_libraries(milkweed-parameter-server PRIVATE mw_mnist)

add_executable(milkweed-elastic elastic/main.c elastic/replica.c)
target_link_libraries(milkweed-elastic PRIVATE mw_mnist milkweed)
