find_package(GTest REQUIRED)

# The portable build has only what is shipped, and what measures it.
if(DAPPLE_KIT)
    add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
    add_subdirectory(support)
    add_subdirectory(harness)
    add_subdirectory(conformance)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
    return()
endif()

# Test programs use the system's C++ runtime, as the programs that load Dapple do.
get_directory_property(options LINK_OPTIONS)
list(REMOVE_ITEM options "" ${DAPPLE_OWN_RUNTIME})
set_directory_properties(PROPERTIES LINK_OPTIONS "${options}")

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE /.* "")
list(PREPEND folders support harness conformance wire) # the others build on these
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
    add_subdirectory(${folder})
endforeach()

target_link_options(dapple-conformance PRIVATE ${DAPPLE_OWN_RUNTIME}) # it is installed
