# include/ and runtime/ go into every package as they are. The tools use the same library that an application does.
add_subdirectory(runtime)
target_link_libraries(ingot_runtime_v1 PRIVATE ingot_settings)
target_compile_options(ingot_runtime_v1 PRIVATE -O2)
set_target_properties(ingot_runtime_v1 PROPERTIES CXX_STANDARD 17)
