mw_actor_module(mw_engine_module engine ${MW_PRIVATE_DIR} engine.c)
target_link_libraries(mw_engine_module PRIVATE mw_engine)
