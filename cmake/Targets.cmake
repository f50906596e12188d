# Dependencies and the kinds of target that several folders build.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.74 REQUIRED)

# dapple_internal_library(NAME SOURCE...)
# Code that is linked into a provider. Its includes are spelled from the project's root.
# Its files compile as one: that is several times quicker, and lets a message's path be inlined.
function(dapple_internal_library name)
    add_library(${name} STATIC ${ARGN})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
    # Pairing neighbouring fields in vector registers only lengthens that path.
    target_compile_options(${name} PRIVATE -fno-tree-slp-vectorize)
    set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON
                                             UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# dapple_provider(NAME SOURCE...)
# A library that a registry loads.
function(dapple_provider name)
    set(exports ${PROJECT_SOURCE_DIR}/udapl/provider.map)
    add_library(${name} SHARED ${ARGN} ${PROJECT_SOURCE_DIR}/udapl/os/loading.cpp)
    set_target_properties(${name} PROPERTIES SOVERSION 2 LINK_DEPENDS ${exports})
    target_link_options(${name} PRIVATE LINKER:--version-script=${exports}
                                        LINKER:--undefined=dapple_static_tls)
    # It is loaded at run time, so nothing else tells another project's build that it is needed.
    if(NOT PROJECT_IS_TOP_LEVEL)
        add_dependencies(dat2 ${name})
    endif()
    install(TARGETS ${name} LIBRARY NAMELINK_SKIP)
endfunction()
