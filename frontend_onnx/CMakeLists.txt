find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)

ingot_component(ingot_frontend_onnx ingot_compiler)
target_link_libraries(ingot_frontend_onnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

# gcc 15 warns, wrongly, about copying a variant that holds a string.
set_source_files_properties(operators/control_flow.cpp PROPERTIES COMPILE_OPTIONS
                                                                  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
