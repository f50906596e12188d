# What the plain build owes its hosts. `run` checks the packages, and uses portable-host too.

# It finds libdat2 through `dapple run`. Whatever is in a folder `own` beside it comes first.
add_executable(portable-host host.cpp)
target_link_libraries(portable-host PRIVATE dat2 Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(portable-host PRIVATE LINKER:--disable-new-dtags)
set_target_properties(portable-host PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/own)

dapple_test(portable.host ISOLATED LABEL release COMMAND dapple run -- $<TARGET_FILE:portable-host>)
dapple_test(portable.linking LABEL release ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/test
            COMMAND ${DAPPLE_PYTHON} -m portable.elf ${PROJECT_BINARY_DIR})
