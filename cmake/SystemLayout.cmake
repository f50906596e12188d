# Run by CPack on the staged packages: adds what makes /opt/dapple visible to the shell, man and
# pkg-config. find_package looks in /opt by itself.

if(NOT CPACK_GENERATOR MATCHES "DEB|RPM")
    return()
endif()

set(prefix ${CPACK_PACKAGING_INSTALL_PREFIX})
set(runtime ${CPACK_TEMPORARY_DIRECTORY})
set(development ${CPACK_TEMPORARY_DIRECTORY})
if(CPACK_DEB_COMPONENT_INSTALL)
    string(APPEND runtime /Unspecified)
    string(APPEND development /development)
endif()

if(NOT EXISTS ${runtime}${prefix}/etc/dat.conf)
    message(FATAL_ERROR "Make the packages from a build with the default install folders")
endif()

# Links /usr/PATH to PREFIX/PATH for each file of the package at `root` that matches a pattern.
function(link_from_usr root)
    list(TRANSFORM ARGN PREPEND ${root}${prefix}/)
    file(GLOB paths RELATIVE ${root}${prefix} ${ARGN})
    foreach(path IN LISTS paths)
        cmake_path(GET path PARENT_PATH folder)
        file(MAKE_DIRECTORY ${root}/usr/${folder})
        file(CREATE_LINK ${prefix}/${path} ${root}/usr/${path} SYMBOLIC)
    endforeach()
endfunction()

# Not dat.conf(5), which dapl2-utils has too.
link_from_usr(${runtime} bin/* share/man/man1/* share/bash-completion/completions/*)
link_from_usr(${development} share/man/man3/* share/man/man7/*)
file(COPY ${CPACK_DAPPLE_PKG_CONFIG_FOLDER}/ DESTINATION ${development}/usr/share/pkgconfig)
