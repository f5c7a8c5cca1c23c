add_subdirectory(auth)
add_subdirectory(cli)
add_subdirectory(tensor)
