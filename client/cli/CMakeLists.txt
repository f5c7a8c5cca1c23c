pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

# What the command line reads and prints, which needs no cluster to test.
add_library(mw_cli_text STATIC json_parse.c json_print.c text.c)
mw_layer(mw_cli_text)
target_link_libraries(mw_cli_text PUBLIC mw_api PRIVATE PkgConfig::JANSSON PkgConfig::OPENSSL)

add_executable(mw_cli
  cert.c child.c command.c dev.c dev_cluster.c keyring.c main.c)
target_link_libraries(mw_cli PRIVATE mw_cli_text mw_auth)
set_target_properties(mw_cli PROPERTIES OUTPUT_NAME milkweed)
