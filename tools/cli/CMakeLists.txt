find_package(CLI11 2 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_commands OBJECT ${sources})
target_link_libraries(ingot_commands PUBLIC ingot_frontend_onnx ingot_host CLI11::CLI11 nlohmann_json::nlohmann_json)

if(TARGET ingot_driver)
  add_executable(ingot)
  target_link_libraries(ingot PRIVATE ingot_commands ingot_driver)
endif()
