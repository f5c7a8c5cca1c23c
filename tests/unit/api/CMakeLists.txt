foreach(name block codec folder selection shape value)
  mw_test(${name} SOURCES ${name}_test.c LIBRARIES mw_api)
endforeach()
