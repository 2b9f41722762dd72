find_package(Catch2 3 CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)

add_subdirectory(fuzz)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(ingot_tests ${sources})
get_property(components GLOBAL PROPERTY INGOT_COMPONENTS)
target_link_libraries(ingot_tests PRIVATE ingot_fuzzed_readers ${components} Catch2::Catch2 ONNX::onnx)
target_compile_definitions(ingot_tests PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_test(NAME unit COMMAND ingot_tests)

add_executable(provider_client provider/client.cpp)
target_include_directories(provider_client SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(provider_client PRIVATE ingot_settings ${CMAKE_DL_LIBS})

find_path(CUDA_HEADER_DIR cuda.h)
if(CUDA_HEADER_DIR)
  add_library(mock_cuda SHARED mock/libcuda.cpp)
  target_include_directories(mock_cuda SYSTEM PRIVATE ${CUDA_HEADER_DIR})
  target_link_libraries(mock_cuda PRIVATE ingot_settings)
  set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock)
endif()

find_path(OPENCL_HEADER_DIR CL/cl_layer.h)
if(OPENCL_HEADER_DIR)
  add_library(phone_opencl MODULE mock/phone_opencl.cpp)
  target_include_directories(phone_opencl SYSTEM PRIVATE ${OPENCL_HEADER_DIR})
  target_link_libraries(phone_opencl PRIVATE ingot_settings)
  # OpenCL's headers would include gcc's intrinsics, which clang-tidy cannot read.
  target_compile_options(phone_opencl PRIVATE -U__MMX__ -U__SSE__ -U__SSE2__)
  set_target_properties(phone_opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock)
endif()
