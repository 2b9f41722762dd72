# include/ and runtime/ go into every package as they are. The tools use the same library that an application does.
add_subdirectory(runtime)
target_link_libraries(ingot_runtime_v1 PRIVATE ingot_settings)
target_compile_options(ingot_runtime_v1 PRIVATE -O2)
set_target_properties(ingot_runtime_v1 PROPERTIES CXX_STANDARD 17)

# For Python. It brings its own C++ library and exports only the C API, so that it loads beside any other.
add_library(ingot_shared_runtime MODULE $<TARGET_OBJECTS:ingot_runtime_v1>)
target_link_libraries(ingot_shared_runtime PRIVATE ingot_runtime_v1)
target_link_options(ingot_shared_runtime PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
