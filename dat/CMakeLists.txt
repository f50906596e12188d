add_library(dat_headers INTERFACE)
target_include_directories(dat_headers INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)
