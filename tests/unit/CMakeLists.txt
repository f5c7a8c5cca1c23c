add_subdirectory(auth)
add_subdirectory(cli)
