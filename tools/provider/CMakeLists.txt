# The compiler's library is also the plugin that ONNX Runtime loads.
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_provider OBJECT ${sources})
target_link_libraries(ingot_provider PRIVATE ingot_cache ingot_tuning ONNX::onnx_proto protobuf::libprotobuf)
target_include_directories(ingot_provider SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(ingot_provider PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot_library PRIVATE ingot_provider)
# ONNX Runtime closes a plugin that it has done with, and LLVM cannot be started twice.
target_link_options(ingot_library PRIVATE LINKER:-z,nodelete)
