add_subdirectory(modules/engine)
