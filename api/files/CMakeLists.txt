pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

# Objects, so that the SDK and the proc export all of it whether or not they call it.
add_library(mw_tensor_files OBJECT
  catalog.c coverage.c draft.c gather.c npy.c npy_dictionary.c positioned.c read_ahead.c
  reader.c safetensors_read.c safetensors_write.c sniff.c writer.c writer_create.c)
target_link_libraries(mw_tensor_files PUBLIC mw_api PRIVATE PkgConfig::JANSSON)
