find_package(CLI11 2 CONFIG REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_library SHARED ${sources})
target_link_libraries(ingot_library PRIVATE ingot_cache ingot_tuning CLI11::CLI11)
# The cache knows a compiler by its build id.
target_link_options(ingot_library PRIVATE LINKER:--gc-sections,--as-needed,--no-undefined,--hash-style=gnu,--build-id
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(privatize ${PROJECT_SOURCE_DIR}/cmake/private_libraries.py)
set_target_properties(ingot_library PROPERTIES OUTPUT_NAME ingot LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ingot
                      BUILD_RPATH $ORIGIN LINK_DEPENDS "${privatize};${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
add_custom_command(TARGET ingot_library POST_BUILD COMMAND Python3::Interpreter ${privatize} $<TARGET_FILE:ingot_library>)

add_executable(ingot program/main.c)
target_include_directories(ingot PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime_stub/include)
target_link_libraries(ingot PRIVATE ingot_library)
set_target_properties(ingot PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

# The profile's page goes into the library as text.
file(READ profile_page.html page)
file(CONFIGURE OUTPUT profile_page.inc CONTENT "R\"INGOT(@page@)INGOT\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS profile_page.html)
target_include_directories(ingot_library PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
