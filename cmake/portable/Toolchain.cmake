# The toolchain of the portable build. DAPPLE_KIT is a folder that the script `kit` has filled.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES DAPPLE_KIT)
include(${DAPPLE_KIT}/compiler.cmake)

# Nothing of this system may get in.
set(CMAKE_FIND_ROOT_PATH ${DAPPLE_KIT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} ${DAPPLE_KIT}/usr/lib/pkgconfig)
unset(ENV{PKG_CONFIG_PATH})

# Boost records where it throws, and the release must not name the builder's folders.
string(APPEND CMAKE_CXX_FLAGS_INIT " -fmacro-prefix-map=${DAPPLE_KIT}/=")

# Before glibc 2.34 these are libraries of their own. Those not used are dropped again.
set(CMAKE_C_STANDARD_LIBRARIES_INIT "-lpthread -ldl -lrt")
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "${CMAKE_C_STANDARD_LIBRARIES_INIT}")

# What distributions' own compilers turn on, but for PIE: glibc 2.17's loader, when it is run as a
# command, leaves such a program's `stdout` null.
foreach(kind EXE SHARED MODULE)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT -Wl,-z,relro,-z,noexecstack,--build-id)
endforeach()
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -no-pie")
