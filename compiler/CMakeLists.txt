find_package(Eigen3 5 CONFIG REQUIRED)

ingot_component(ingot_compiler)
target_link_libraries(ingot_compiler PRIVATE Eigen3::Eigen)
# These go over every weight of a model.
set_source_files_properties(precision/weight_codes.cpp schedule/packing.cpp PROPERTIES COMPILE_OPTIONS -O3)
