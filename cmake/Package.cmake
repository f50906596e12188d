# How other projects find Dapple: CMake targets, pkg-config files and system packages.
# Nothing that is installed names the prefix, so an installed tree can be moved.

include(CMakePackageConfigHelpers)

# add_subdirectory and FetchContent give the names that find_package does.
add_library(Dapple::dat2 ALIAS dat2)
add_library(Dapple::dat ALIAS dat)

set(staging ${PROJECT_BINARY_DIR}/package)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Dapple)
install(EXPORT DappleTargets NAMESPACE Dapple:: FILE DappleConfig.cmake
        DESTINATION ${cmake_folder} COMPONENT development)
write_basic_package_version_file(${staging}/DappleConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${staging}/DappleConfigVersion.cmake
        DESTINATION ${cmake_folder} COMPONENT development)

# Writes dapple.pc and dapple-1.2.pc to `folder`. Their paths start from `libdir`.
function(dapple_write_pkg_config folder libdir)
    file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
    set(names dapple dapple-1.2)
    set(apis 2.0 1.2)
    set(libraries dat2 dat)
    foreach(name api library IN ZIP_LISTS names apis libraries)
        configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/dapple.pc.in ${folder}/${name}.pc @ONLY)
    endforeach()
endfunction()

dapple_write_pkg_config(${staging}/pkgconfig "\${pcfiledir}/..")
install(DIRECTORY ${staging}/pkgconfig DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT development)

if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()

# The packages live in /opt, since OFA's packages own libdat2.so.2, the headers and
# /etc/dat.conf. SystemLayout.cmake adds the few names under /usr that lead there.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGING_INSTALL_PREFIX /opt/dapple)
set(CPACK_PACKAGE_CONTACT "The Dapple authors")
set(CPACK_PACKAGE_DESCRIPTION "Runs programs written for uDAPL on RDMA hardware and without it.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)

if(DAPPLE_KIT)
    include(${CMAKE_CURRENT_LIST_DIR}/portable/Package.cmake)
else()
    set(CPACK_DEB_COMPONENT_INSTALL ON)
    set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME dapple)
    set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_CONTROL_EXTRA ${staging}/conffiles)
    set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME dapple-dev)
    set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
    set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "dapple (= ${PROJECT_VERSION})")
endif()

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/SystemLayout.cmake)
set(CPACK_DAPPLE_PKG_CONFIG_FOLDER ${staging}/system)
dapple_write_pkg_config(${CPACK_DAPPLE_PKG_CONFIG_FOLDER}
                        ${CPACK_PACKAGING_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR})
file(WRITE ${staging}/conffiles "${CPACK_PACKAGING_INSTALL_PREFIX}/etc/dat.conf\n")
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)

include(CPack)
