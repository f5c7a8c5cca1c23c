pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)

# What needs no cluster, which the unit tests also run.
add_library(mw_gpt2 OBJECT config.c folder.c split.c tokenise.c vocabulary.c)
mw_layer(mw_gpt2)
target_link_libraries(mw_gpt2 PUBLIC mw_api_headers PkgConfig::JANSSON PkgConfig::PCRE2)

add_executable(milkweed-gpt2 checkpoint.c generate.c layers.c main.c model.c options.c tune.c)
target_link_libraries(milkweed-gpt2 PRIVATE mw_gpt2 milkweed)
