# Dapple is a guest in programs that bring their own C++ runtime, often an old one. So whatever it
# takes from a C++ library is linked in, and the export maps keep it out of sight. libgcc_s stays
# shared: a process must have one unwinder, or cancellation could not cross from our frames to its.

# The sanitizers have to intercept the runtime's calls.
if(NOT DAPPLE_SANITIZE)
    # GCC refers to __cxa_pure_virtual weakly, which alone would leave it to the program's runtime.
    set(DAPPLE_OWN_RUNTIME $<$<LINK_LANGUAGE:CXX>:-static-libstdc++>
                           $<$<LINK_LANGUAGE:CXX>:LINKER:--undefined=__cxa_pure_virtual>
                           LINKER:--as-needed LINKER:--gc-sections)
    add_link_options(${DAPPLE_OWN_RUNTIME})
endif()

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost QUIET COMPONENTS program_options)
if(NOT TARGET Boost::program_options)
    message(WARNING "Found no static Boost.Program_options. With the shared one, the dapple "
                    "command (but no library) depends on the system's C++ runtime.")
    set(Boost_USE_STATIC_LIBS OFF)
endif()

# Distributions ship fmt's library only in shared form, so here fmt::fmt means its headers alone.
if(NOT TARGET fmt::fmt)
    find_path(DAPPLE_FMT_HEADERS fmt/format.h REQUIRED)
    add_library(fmt::fmt INTERFACE IMPORTED)
    target_include_directories(fmt::fmt INTERFACE ${DAPPLE_FMT_HEADERS})
    target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
endif()
