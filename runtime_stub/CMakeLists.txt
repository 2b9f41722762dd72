# include/ and runtime/ go into every package as they are. The tools use the same libraries that an application does.
add_subdirectory(runtime)
add_subdirectory(web)
foreach(library ingot_runtime_v1 ingot_runtime_v1_generation ingot_runtime_v1_gpu ingot_runtime_v1_opencl ingot_runtime_v1_cuda
                ingot_runtime_v1_webgpu)
  target_link_libraries(${library} PRIVATE ingot_settings)
  set_target_properties(${library} PROPERTIES CXX_STANDARD 17)
endforeach()
