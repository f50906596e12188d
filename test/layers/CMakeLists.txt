dapple_test(layers.system LABEL release COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/system)
