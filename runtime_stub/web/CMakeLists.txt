# The runtime as WebAssembly: two relocatable objects with their C and C++ libraries, which go into the compiler. It links
# one of them with a model's kernels, and so needs no toolchain. Without Emscripten they are empty.
find_program(EMSCRIPTEN_COMPILER em++)
set(cpu ${CMAKE_CURRENT_BINARY_DIR}/cpu.o)
set(webgpu ${CMAKE_CURRENT_BINARY_DIR}/webgpu.o)

if(EMSCRIPTEN_COMPILER)
  get_filename_component(bin ${EMSCRIPTEN_COMPILER} DIRECTORY)
  foreach(setting CACHE LLVM_ROOT)
    execute_process(COMMAND ${bin}/em-config ${setting} OUTPUT_VARIABLE ${setting} OUTPUT_STRIP_TRAILING_WHITESPACE
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  # Node 20 has only the first form of WebAssembly's exceptions.
  set(libraries c++-legacyexcept c++abi-legacyexcept unwind-legacyexcept dlmalloc c compiler_rt)
  list(TRANSFORM libraries PREPEND lib OUTPUT_VARIABLE archives)
  list(TRANSFORM libraries PREPEND -l)
  add_custom_command(OUTPUT libraries.built COMMAND ${bin}/embuilder build ${archives} 2>libraries.log
                     COMMAND ${CMAKE_COMMAND} -E touch libraries.built COMMENT "Building Emscripten's libraries")

  function(compile_for_wasm objects)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    foreach(source IN LISTS sources)
      file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR}/.. ${source})
      string(MAKE_C_IDENTIFIER ${name} object)
      add_custom_command(OUTPUT ${object}.o DEPENDS ${source} libraries.built DEPFILE ${object}.d
                         COMMAND ${EMSCRIPTEN_COMPILER} -std=c++17 -Oz -DNDEBUG -fwasm-exceptions -fno-rtti -matomics
                                 -mbulk-memory -Wall -Wextra -Werror -I${CMAKE_CURRENT_SOURCE_DIR}/../include -MD
                                 -MF ${object}.d -c ${source} -o ${CMAKE_CURRENT_BINARY_DIR}/${object}.o
                         COMMENT "Compiling ${name} to WebAssembly" VERBATIM)
      list(APPEND ${objects} ${object}.o)
    endforeach()
    set(${objects} ${${objects}} PARENT_SCOPE)
  endfunction()
  compile_for_wasm(cpu_objects host.cpp ../runtime/*.cpp ../runtime/generation/*.cpp)
  set(webgpu_objects ${cpu_objects})
  compile_for_wasm(webgpu_objects browser_gpu.cpp ../runtime/gpu/*.cpp ../runtime/webgpu/*.cpp)

  foreach(runtime cpu webgpu)
    add_custom_command(OUTPUT ${${runtime}} DEPENDS ${${runtime}_objects}
                       COMMAND ${LLVM_ROOT}/wasm-ld --relocatable --no-check-features --strip-debug ${${runtime}_objects}
                               -L${CACHE}/sysroot/lib/wasm32-emscripten ${libraries} -o ${${runtime}} VERBATIM)
  endforeach()
else()
  file(TOUCH ${cpu} ${webgpu})
endif()

file(CONFIGURE OUTPUT runtimes.c @ONLY CONTENT [[
#define EMBED(name, file) \
  __asm__(".section .rodata\n.globl " name ", " name "_end\n" name ": .incbin \"" file "\"\n" name "_end:\n.text")
EMBED("ingot_wasm_cpu", "@cpu@");
EMBED("ingot_wasm_webgpu", "@webgpu@");
]])
add_library(ingot_wasm_runtimes STATIC ${CMAKE_CURRENT_BINARY_DIR}/runtimes.c)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/runtimes.c PROPERTIES OBJECT_DEPENDS "${cpu};${webgpu}")
