cmake_minimum_required(VERSION 3.16)
project(generate LANGUAGES CXX)

set(PACKAGE "${CMAKE_CURRENT_SOURCE_DIR}/package" CACHE PATH "What `ingot compile --kv-cache --name decoder` wrote")
add_subdirectory("${PACKAGE}" decoder)

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE ingot::decoder)
