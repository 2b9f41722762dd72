find_package(Eigen3 5 CONFIG REQUIRED)

ingot_component(ingot_compiler)
target_link_libraries(ingot_compiler PRIVATE Eigen3::Eigen)
