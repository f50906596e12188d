find_path(DAPPLE_DEBIAN_INCLUDE dat2/udat.h PATHS /usr/include NO_DEFAULT_PATH)
find_file(DAPPLE_DEBIAN_LIBDAT2 libdat2.so.2
          PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} NO_DEFAULT_PATH)
if(NOT DAPPLE_DEBIAN_INCLUDE OR NOT DAPPLE_DEBIAN_LIBDAT2)
    dapple_skipped_test(abi "Debian's libdapl-dev is not installed")
    return()
endif()

dapple_test(abi LABEL release
    COMMAND ${DAPPLE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/abi_test.py
            ${CMAKE_C_COMPILER} ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR}/dat/include
            ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${DAPPLE_DEBIAN_INCLUDE} ${DAPPLE_DEBIAN_LIBDAT2})
