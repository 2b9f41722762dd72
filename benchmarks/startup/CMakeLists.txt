add_executable(first_result_ingot EXCLUDE_FROM_ALL ingot.cpp)
target_link_libraries(first_result_ingot PRIVATE ingot_settings ingot_runtime_v1)

find_library(ONNXRUNTIME_LIBRARY onnxruntime)
if(ONNXRUNTIME_LIBRARY)
  add_executable(first_result_onnxruntime EXCLUDE_FROM_ALL onnxruntime.cpp)
  target_include_directories(first_result_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
  target_link_libraries(first_result_onnxruntime PRIVATE ingot_settings ${ONNXRUNTIME_LIBRARY})
endif()
