ingot_component(ingot_package ingot_llvm)
target_link_libraries(ingot_package PRIVATE ingot_wasm_runtimes)

find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
find_package(zstd CONFIG REQUIRED)
target_link_libraries(ingot_package PUBLIC nlohmann_json::nlohmann_json PRIVATE Threads::Threads zstd::libzstd)
set_source_files_properties(manifest.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")

# The runtime's sources go into the compiler as text, so that it needs no data files.
set(stub ${PROJECT_SOURCE_DIR}/runtime_stub)
file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS RELATIVE ${stub} ${stub}/include/* ${stub}/runtime/* ${stub}/web/*.mjs
     ${stub}/web/*.mts)
foreach(file IN LISTS runtime_files)
  file(READ ${stub}/${file} contents)
  string(APPEND entries "{\"${file}\", R\"INGOT(${contents})INGOT\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${stub}/${file})
endforeach()
# LLVM's licence asks for no notice in what a compiler has linked.
file(READ ${PROJECT_SOURCE_DIR}/licenses/emscripten.txt emscripten)
file(READ ${PROJECT_SOURCE_DIR}/licenses/musl.txt musl)
string(APPEND entries "{\"web/NOTICES.txt\", R\"INGOT(${emscripten}\n${musl})INGOT\"},\n")
file(CONFIGURE OUTPUT runtime_files.inc CONTENT "@entries@" @ONLY)
target_include_directories(ingot_package PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
