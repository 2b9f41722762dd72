# find_package(Ingot) gives the program Ingot::ingot, and this function:
#
#     ingot_add_model(NAME MODEL FILE [TARGET cpu|opencl|cuda|c] [EMBED] [FLAGS FLAG...] [DEPENDS FILE...])
#
# It compiles the model during the build, and again when the model, a file in DEPENDS or the compiler changes. It
# defines the library ingot::NAME, and sets NAME_PACKAGE to the package's folder.
get_filename_component(Ingot_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Ingot::ingot)
  add_executable(Ingot::ingot IMPORTED GLOBAL)
  set_target_properties(Ingot::ingot PROPERTIES IMPORTED_LOCATION "${Ingot_PREFIX}/bin/ingot")
  # A package's own copy of the runtime does not exist until the build.
  add_subdirectory("${Ingot_PREFIX}/share/ingot/runtime" "${CMAKE_BINARY_DIR}/ingot/runtime")
endif()

function(ingot_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 given EMBED "MODEL;TARGET" "FLAGS;DEPENDS")
  if(NOT given_MODEL OR given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: ingot_add_model(NAME MODEL FILE [TARGET T] [EMBED] [FLAGS FLAG...] [DEPENDS FILE...])")
  endif()
  get_filename_component(model "${given_MODEL}" ABSOLUTE)
  set(package "${CMAKE_CURRENT_BINARY_DIR}/ingot-packages/${name}")
  set(flags --name ${name} ${given_FLAGS})
  set(objects "${package}/kernels/${name}.o")
  if(given_FLAGS MATCHES "(^|;)--kv-cache(;|$)")
    list(APPEND objects "${package}/kernels/${name}_steps.o")
    set(generation ingot_runtime_v1_generation)
  else()
    set(generation)
  endif()
  set(runtime ingot_runtime_v1)
  if(given_TARGET)
    list(APPEND flags --target ${given_TARGET})
    if(TARGET ${runtime}_${given_TARGET})
      set(runtime ${runtime}_${given_TARGET})
    endif()
  endif()
  if(given_TARGET STREQUAL "c")
    list(TRANSFORM objects REPLACE "o$" c)
    set_source_files_properties(${objects} PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")
    if(NOT CMAKE_C_COMPILER_LOADED)
      message(FATAL_ERROR "ingot_add_model: TARGET c needs C among the project's languages")
    endif()
  endif()
  if(given_EMBED)
    list(APPEND flags --embed)
    list(APPEND objects "${package}/kernels/${name}-data.o")
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT given_FLAGS MATCHES "(^|;)--triple")
    list(APPEND flags --triple ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  endif()

  add_custom_command(OUTPUT ${objects} "${package}/include/${name}.hpp"
                     COMMAND Ingot::ingot compile "${model}" -o "${package}" ${flags}
                     DEPENDS "${model}" ${given_DEPENDS} "$<TARGET_FILE_DIR:Ingot::ingot>/../lib/ingot/libingot.so"
                     WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Compiling the model ${name}" VERBATIM)
  add_library(ingot_package_${name} STATIC ${objects} "${package}/include/${name}.hpp")
  set_target_properties(ingot_package_${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(ingot_package_${name} INTERFACE "${package}/include")
  target_compile_features(ingot_package_${name} INTERFACE cxx_std_17)
  target_link_libraries(ingot_package_${name} PUBLIC ${generation} ${runtime})
  add_library(ingot::${name} ALIAS ingot_package_${name})
  set(${name}_PACKAGE "${package}" PARENT_SCOPE)
endfunction()
