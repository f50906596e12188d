# libdapple-tls, which a provider loads from its own folder when a key is set. OpenSSL is linked in
# and hidden, so that it never meets the program's copy.

find_path(DAPPLE_OPENSSL_HEADERS openssl/core.h) # from OpenSSL 3
find_library(DAPPLE_SSL_ARCHIVE libssl.a)
find_library(DAPPLE_CRYPTO_ARCHIVE libcrypto.a)
if(NOT (DAPPLE_OPENSSL_HEADERS AND DAPPLE_SSL_ARCHIVE AND DAPPLE_CRYPTO_ARCHIVE))
    message(WARNING "Found no static OpenSSL 3. Without it, an adapter with a key does not open.")
    return()
endif()

pkg_check_modules(dapple_crypto QUIET libcrypto) # some builds of it need a compression library
list(REMOVE_ITEM dapple_crypto_STATIC_LIBRARIES crypto)
add_library(dapple_openssl INTERFACE)
target_include_directories(dapple_openssl SYSTEM INTERFACE ${DAPPLE_OPENSSL_HEADERS})
target_link_libraries(dapple_openssl INTERFACE ${DAPPLE_SSL_ARCHIVE} ${DAPPLE_CRYPTO_ARCHIVE}
    ${dapple_crypto_STATIC_LIBRARIES} ${CMAKE_DL_LIBS} Threads::Threads)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(dapple-tls SHARED openssl.cpp)
target_include_directories(dapple-tls PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(dapple-tls PRIVATE dapple_openssl)
target_link_options(dapple-tls PRIVATE LINKER:--version-script=${exports} LINKER:-z,noexecstack)
set_target_properties(dapple-tls PROPERTIES SOVERSION 1 LINK_DEPENDS ${exports})
install(TARGETS dapple-tls LIBRARY NAMELINK_SKIP)
add_dependencies(dapple_software dapple-tls)
