add_library(dat_headers INTERFACE)
set_target_properties(dat_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(dat_headers INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(TARGETS dat_headers EXPORT DappleTargets)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT development FILES_MATCHING PATTERN *.h)

# dat_library(NAME SOVERSION EXPORTS SOURCE...)
# It is never unloaded, because providers, which never are, hold pointers into it.
function(dat_library name soversion exports)
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
    add_library(${name} SHARED ${ARGN})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PUBLIC dat_headers)
    target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})
    set_target_properties(${name} PROPERTIES SOVERSION ${soversion} LINK_DEPENDS ${exports})
    install(TARGETS ${name} EXPORT DappleTargets)
endfunction()

dapple_internal_library(dat_conf registry/conf.cpp registry/stock.cpp)
target_link_libraries(dat_conf PRIVATE dat_headers fmt::fmt)

dat_library(dat2 2 registry/exports.map
    registry/adapters.cpp registry/bindings.cpp registry/calls.cpp registry/configuration.cpp
    registry/failures.cpp registry/inspection.cpp registry/library.cpp registry/locks.cpp
    registry/names.cpp registry/opening.cpp registry/operations.cpp registry/places.cpp
    registry/support.cpp registry/trace.cpp registry/extension_calls.cpp registry/timeline.cpp
    registry/timeline_file.cpp)
target_link_libraries(dat2
    PRIVATE dat_conf Boost::headers fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(dat2 PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(registry/bindings.cpp registry/calls.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The registry finds dat.conf relative to itself, so an installation can be moved.
set(conf_path ${CMAKE_INSTALL_SYSCONFDIR}/dat.conf)
if(NOT IS_ABSOLUTE ${conf_path})
    file(RELATIVE_PATH conf_path ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_PREFIX}/${conf_path})
endif()
target_compile_definitions(dat2 PRIVATE DAPPLE_CONF_PATH="${conf_path}")

dat_library(dat 1 compat/exports.map compat/calls.cpp compat/translate.cpp)
target_link_libraries(dat PRIVATE dat2 Boost::headers)
set_target_properties(dat PROPERTIES INSTALL_RPATH $ORIGIN)

# `dapple run` has the loader search this folder. It holds the names of OFA's providers, and names
# for the registries that no other folder has, since LD_PRELOAD cannot hold a path with blanks.
set(run_folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dapple)
add_library(dapple-stand-in MODULE stand_in.c)
target_compile_definitions(dapple-stand-in PRIVATE _GNU_SOURCE)
target_link_libraries(dapple-stand-in PRIVATE dat_headers ${CMAKE_DL_LIBS})
set_target_properties(dapple-stand-in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${run_folder})
install(TARGETS dapple-stand-in DESTINATION ${CMAKE_INSTALL_LIBDIR}/dapple)

function(run_link name target)
    file(MAKE_DIRECTORY ${run_folder})
    file(CREATE_LINK ${target} ${run_folder}/${name} SYMBOLIC)
    install(FILES ${run_folder}/${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/dapple)
endfunction()
foreach(provider ofa oscm oucm omcm)
    run_link(libdapl${provider}.so.2 libdapple-stand-in.so)
    run_link(libdapl${provider}.so libdapple-stand-in.so)
endforeach()
run_link(dapple-libdat2.so.2 ../libdat2.so.2)
run_link(dapple-libdat.so.1 ../libdat.so.1)

install(FILES ${PROJECT_SOURCE_DIR}/docs/man/dat.conf.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
