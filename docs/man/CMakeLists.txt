# The manual pages: dat(7) and one for each call, made from docs/api.md and the headers' comments.

find_program(DAPPLE_DOXYGEN doxygen)
find_program(DAPPLE_XSLTPROC xsltproc)
if(NOT DAPPLE_DOXYGEN OR NOT DAPPLE_XSLTPROC)
    if(DAPPLE_KIT)
        message(FATAL_ERROR "A release needs doxygen and xsltproc, for its manual pages")
    endif()
    message(STATUS "Leaving out the manual pages of the calls, which need doxygen and xsltproc")
    return()
endif()

set(pages ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/dat/include/dat2/*.h)
set(strict NO)
if(DAPPLE_WERROR)
    set(strict FAIL_ON_WARNINGS)
endif()
file(CONFIGURE OUTPUT Doxyfile @ONLY CONTENT "@INCLUDE = docs/man/Doxyfile
OUTPUT_DIRECTORY = \"${pages}\"
WARN_AS_ERROR = ${strict}
")
add_custom_command(OUTPUT man7/dat.7
    COMMAND ${CMAKE_COMMAND} -E rm -rf xml man3 man7
    COMMAND ${CMAKE_COMMAND} -E make_directory man3 man7
    COMMAND ${CMAKE_COMMAND} -E chdir ${PROJECT_SOURCE_DIR} ${DAPPLE_DOXYGEN} ${pages}/Doxyfile
    COMMAND ${DAPPLE_XSLTPROC} --output xml/all.xml xml/combine.xslt xml/index.xml
    COMMAND ${DAPPLE_XSLTPROC} --stringparam version ${PROJECT_VERSION}
            ${CMAKE_CURRENT_SOURCE_DIR}/pages.xsl xml/all.xml
    DEPENDS ${headers} ../api.md Doxyfile examples.c pages.xsl
    COMMENT "Making the manual pages" VERBATIM)
add_custom_target(dapple-manual ALL DEPENDS man7/dat.7)
install(DIRECTORY ${pages}/man3 ${pages}/man7 TYPE MAN COMPONENT development)
