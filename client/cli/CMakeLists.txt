add_executable(mw_cli
  cert.c child.c command.c dev.c dev_cluster.c keyring.c main.c text.c)
mw_layer(mw_cli)
target_link_libraries(mw_cli PRIVATE mw_auth)
set_target_properties(mw_cli PROPERTIES OUTPUT_NAME milkweed)
