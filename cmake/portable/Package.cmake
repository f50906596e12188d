# The portable build's RPM and .deb, each with everything in it. rdma-core is optional, and neither
# package may offer itself in place of OFA's, so dependencies are stated here and not detected.

install(DIRECTORY ${DAPPLE_KIT}/licences TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC PATTERN man EXCLUDE)

set(CPACK_GENERATOR DEB RPM)
set(CPACK_PACKAGE_NAME dapple)
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_RELOCATABLE OFF)

string(REPLACE x86_64 amd64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.17), libgcc-s1 | libgcc1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libibverbs1, librdmacm1, ibverbs-providers")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${staging}/conffiles)
foreach(relation PROVIDES CONFLICTS REPLACES) # a plain build packs the headers apart
    set(CPACK_DEBIAN_PACKAGE_${relation} dapple-dev)
endforeach()

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_LICENSE BSD-2-Clause)
set(CPACK_RPM_PACKAGE_GROUP "System Environment/Libraries")
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_AUTOREQPROV OFF)
# By library, since Red Hat and SUSE name the packages differently.
set(CPACK_RPM_PACKAGE_REQUIRES "libc.so.6(GLIBC_2.17)(64bit), libgcc_s.so.1()(64bit)")
set(CPACK_RPM_COMPRESSION_TYPE gzip) # old rpm cannot read zstd
set(CPACK_RPM_USER_FILELIST "%config(noreplace) ${CPACK_PACKAGING_INSTALL_PREFIX}/etc/dat.conf")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /opt /usr/share/man /usr/share/man/man1 /usr/share/man/man3 /usr/share/man/man7
    /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/pkgconfig)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}
%define _build_id_links none
%define _buildhost localhost")
