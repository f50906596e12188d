find_package(GTest REQUIRED)

foreach(folder support unit abi registry compat conformance legacy tools install lab
               reliability hostile fuzz bench)
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
        add_subdirectory(${folder})
    endif()
endforeach()
