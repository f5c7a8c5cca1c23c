add_subdirectory(cli)
add_subdirectory(tensor)
add_subdirectory(examples)
