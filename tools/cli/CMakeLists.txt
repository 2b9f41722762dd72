find_package(CLI11 2 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot ${sources})
target_link_libraries(ingot PRIVATE ingot_driver ingot_frontend_onnx ingot_host CLI11::CLI11
                                    nlohmann_json::nlohmann_json)
target_link_options(ingot PRIVATE LINKER:--gc-sections,--as-needed)
