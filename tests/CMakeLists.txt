find_package(Catch2 3 CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(ingot_tests ${sources})
get_property(components GLOBAL PROPERTY INGOT_COMPONENTS)
target_link_libraries(ingot_tests PRIVATE ${components} Catch2::Catch2WithMain)
target_compile_definitions(ingot_tests PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_test(NAME unit COMMAND ingot_tests)
