# Like a real provider, the mock leaves the registry's calls undefined.
add_library(dapple-mock SHARED mock.cpp)
target_include_directories(dapple-mock PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(dapple-mock PUBLIC dat_headers Boost::headers fmt::fmt)
set_target_properties(dapple-mock PROPERTIES
    SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(dapple-late-mock MODULE late_mock.cpp)
target_link_libraries(dapple-late-mock PRIVATE dapple-mock)
set_target_properties(dapple-late-mock PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(registry_fixture STATIC fixture.cpp)
target_link_libraries(registry_fixture PUBLIC dapple-mock GTest::gtest)
target_compile_definitions(registry_fixture PUBLIC MOCK_PATH="$<TARGET_FILE:dapple-mock>")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(registry_test calls_test.cpp conf_test.cpp extensions_test.cpp site_test.cpp)
target_link_libraries(registry_test PRIVATE registry_fixture dat_conf dat2 ${CMAKE_DL_LIBS})
target_compile_definitions(registry_test PRIVATE LATE_MOCK_PATH="$<TARGET_FILE:dapple-late-mock>"
    COUNTERS_HEADER="${PROJECT_SOURCE_DIR}/dat/include/dat2/dat_ib_counters.h")
add_dependencies(registry_test dapple-late-mock dapple-socket)
dapple_test(registry COMMAND registry_test)

add_executable(registry_loader loader.c)
target_link_libraries(registry_loader PRIVATE dat_headers ${CMAKE_DL_LIBS})
dapple_test(registry.loading LABEL release
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/loading_test.sh $<TARGET_FILE:registry_loader>
            $<TARGET_FILE:dat2> $<TARGET_FILE:dapple-mock>)
dapple_test(registry.ofa ISOLATED LABEL release
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ofa_test.sh $<TARGET_FILE:registry_loader>
            $<TARGET_FILE:dat2>)
