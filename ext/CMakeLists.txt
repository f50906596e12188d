dapple_internal_library(dapple_ext extension_op.cpp ib.cpp ib_counters.cpp iw.cpp)
target_link_libraries(dapple_ext PUBLIC dapple_udapl)
