find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)

ingot_component(ingot_frontend_onnx ingot_compiler)
target_link_libraries(ingot_frontend_onnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
