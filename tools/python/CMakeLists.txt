# Makes build/python/ingot importable. The module finds the runtime beside itself, and the compiler by way of its bin/.
set(module ${PROJECT_BINARY_DIR}/python/ingot)
file(MAKE_DIRECTORY ${module}/capi)
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ingot CONFIGURE_DEPENDS ingot/*.py ingot/*.pyi ingot/py.typed)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ingot/${source} ${module}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${module}/bin SYMBOLIC)

# The runtime brings its own C++ library and exports only C functions, so that it loads beside any other.
add_library(ingot_python_runtime MODULE quick_call.cpp signals.cpp $<TARGET_OBJECTS:ingot_runtime_v1>
            $<TARGET_OBJECTS:ingot_runtime_v1_generation>)
target_link_libraries(ingot_python_runtime PRIVATE ingot_settings ingot_runtime_v1_opencl ingot_runtime_v1_cuda
                      ingot_runtime_v1_webgpu)
target_link_options(ingot_python_runtime PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Python's stable ABI, so that one build serves every release from 3.10.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
target_include_directories(ingot_python_runtime SYSTEM PRIVATE ${Python3_INCLUDE_DIRS} ${Python3_NumPy_INCLUDE_DIRS})
target_compile_definitions(ingot_python_runtime PRIVATE Py_LIMITED_API=0x030A0000 INGOT_VERSION="${PROJECT_VERSION}")
set_target_properties(ingot_python_runtime PROPERTIES PREFIX "" OUTPUT_NAME _native.abi3 LIBRARY_OUTPUT_DIRECTORY ${module})
