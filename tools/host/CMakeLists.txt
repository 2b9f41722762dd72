# What the commands and the tests need in order to run a package, feed it and judge its results.
ingot_component(ingot_host ingot_driver ingot_runtime_v1_opencl ingot_runtime_v1_cuda ingot_runtime_v1_webgpu)

# Only the header: the library is opened at run time, so that any release can be compared.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
target_include_directories(ingot_host SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(ingot_host PRIVATE ${CMAKE_DL_LIBS})
