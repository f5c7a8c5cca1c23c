add_library(mw_ops STATIC infer.c layout.c op.c table.c views.c)
target_link_libraries(mw_ops PUBLIC mw_api)
