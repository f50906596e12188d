find_package(GTest REQUIRED)

foreach(folder support unit abi registry compat conformance legacy tools lab reliability wire
               fuzz bench)
    add_subdirectory(${folder})
endforeach()
