cmake_minimum_required(VERSION 3.16)
project(read_digits LANGUAGES CXX)

set(PACKAGE "${CMAKE_CURRENT_SOURCE_DIR}/package" CACHE PATH "What `ingot compile digits.onnx -o` wrote")
add_subdirectory("${PACKAGE}" digits)

add_executable(read_digits main.cpp)
target_link_libraries(read_digits PRIVATE ingot::digits)
