# What a build can be asked for, and the compiler flags that follow.

if(PROJECT_IS_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests" ON)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
    endif()
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

option(DAPPLE_WERROR "Treat warnings as errors" OFF)
set(DAPPLE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

# -O3 makes nothing here faster, and takes much longer to compile.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${DAPPLE_WERROR}>:-Werror>
                    $<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers>)

if(DAPPLE_SANITIZE)
    add_compile_options(-fsanitize=${DAPPLE_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${DAPPLE_SANITIZE})
endif()

# The build tree is laid out like an installed one, so programs run from either.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
