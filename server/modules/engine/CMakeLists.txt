add_library(mw_engine_actor OBJECT bridges.c callees.c engine.c feed.c fetch.c sentry.c)
target_link_libraries(mw_engine_actor PUBLIC mw_api_headers mw_engine)
# For the proc's peers.h and the SDK, whose functions the proc supplies.
target_include_directories(mw_engine_actor PRIVATE
  $<TARGET_PROPERTY:mw_channel,INTERFACE_INCLUDE_DIRECTORIES> ${PROJECT_SOURCE_DIR}/client/include)

mw_actor_module(mw_engine_module engine ${MW_PRIVATE_DIR})
target_link_libraries(mw_engine_module PRIVATE mw_engine_actor)
