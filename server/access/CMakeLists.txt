file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(milkweedd PRIVATE ${sources})
target_link_libraries(milkweedd PRIVATE mw_auth_site)
