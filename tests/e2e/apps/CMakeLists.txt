# Applications that test_applications.py builds against packages. Each exits with 0 only if its checks hold.
cmake_minimum_required(VERSION 3.16)
project(applications LANGUAGES C CXX)

add_compile_options(-Wall -Wextra -Wpedantic -Werror)
add_subdirectory("${PACKAGES}/digits" digits)
add_subdirectory("${PACKAGES}/embedded" embedded)
find_package(Threads REQUIRED)
link_libraries(ingot::digits ingot::embedded Threads::Threads)

foreach(source c_api.c embedding.cpp in_a_server.cpp other_headers.c repeated_calls.cpp run_piped.cpp shared_model.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
endforeach()
add_executable(read_digits ../../../examples/digits/main.cpp)
add_executable(v1_program ../../compatibility/v1_program.c)

add_subdirectory("${PACKAGES}/decoder" decoder)
add_executable(generate ../../../examples/decoder/generate.cpp)
add_executable(generation generation.cpp)
target_link_libraries(generate PRIVATE ingot::decoder)
target_link_libraries(generation PRIVATE ingot::decoder)

add_subdirectory("${PACKAGES}/classifier" classifier_package)
add_executable(classifier classifier.cpp)
target_link_libraries(classifier PRIVATE ingot::classifier)

find_package(OpenCL)
if(OpenCL_FOUND)
  add_subdirectory("${PACKAGES}/on_opencl" on_opencl EXCLUDE_FROM_ALL)
  add_executable(own_queue EXCLUDE_FROM_ALL own_queue.cpp)
  target_link_libraries(own_queue PRIVATE ingot::on_opencl OpenCL::OpenCL)
endif()
