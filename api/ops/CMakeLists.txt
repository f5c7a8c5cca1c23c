add_library(mw_ops STATIC
  builder.c dtypes.c layout.c loan.c op.c submesh.c table.c trace.c
  rows/arithmetic.c rows/collectives.c rows/control.c rows/factories.c rows/indexing.c rows/network.c
  rows/products.c rows/reductions.c rows/shapes.c rows/unary.c rows/views.c rows/windows.c
  rows/placing.c sharding/lines.c sharding/lookups.c sharding/lowering.c sharding/placement.c
  sharding/planner.c sharding/pointwise.c sharding/products.c sharding/route.c sharding/shapes.c)
target_link_libraries(mw_ops PUBLIC mw_api)
