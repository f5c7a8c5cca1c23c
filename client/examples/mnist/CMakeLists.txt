find_package(ZLIB REQUIRED)

# What needs no cluster, which the unit tests and the GPU checks also run.
add_library(mw_mnist OBJECT dataset.c idx.c mesh_choice.c model.c score.c train.c)
mw_layer(mw_mnist)
target_include_directories(mw_mnist PUBLIC ../../include)
target_link_libraries(mw_mnist PUBLIC mw_api_headers ZLIB::ZLIB m)

mw_actor_module(mw_mnist_scorer scorer ${MW_PRIVATE_DIR}/examples scorer.c score.c)

add_executable(milkweed-mnist main.c metrics.c)
target_link_libraries(milkweed-mnist PRIVATE mw_mnist milkweed)
add_dependencies(milkweed-mnist mw_mnist_scorer)
