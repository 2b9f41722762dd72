# Ingot's runtime, as the static library ingot_runtime_v1. A program that runs on a GPU links ingot_runtime_v1_opencl, _cuda
# or _webgpu too; only then are they built. The same goes for ingot_runtime_v1_generation.
#
# Every package carries a copy. Those in one program share the targets, and so one thread pool; they are built from the
# copy with the highest revision, which runs the packages of all earlier ones.
set(revision 6)

# The time goes into the kernels, so this code is built for size, and a program keeps only what it calls.
if(MSVC)
  # The devices' openers have C linkage, and throw.
  set(compile_options /EHs /EHc- /Gy /D_CRT_SECURE_NO_WARNINGS)
  set(link_options)
  set(require_symbol /INCLUDE:)
else()
  set(compile_options -fexceptions -fno-rtti -ffunction-sections -fdata-sections $<$<NOT:$<CONFIG:Debug>>:-Os>)
  set(link_options LINKER:--gc-sections)
  set(require_symbol LINKER:-u,)
  if(APPLE)
    set(link_options LINKER:-dead_strip)
    set(require_symbol LINKER:-u,_)
  elseif(ANDROID)
    list(APPEND link_options LINKER:-z,max-page-size=16384)
  elseif(CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC")
    set(link_options)
    set(require_symbol LINKER:/INCLUDE:)
  elseif(NOT WIN32)
    list(APPEND compile_options -fno-plt $<$<NOT:$<CONFIG:Debug>>:-fno-asynchronous-unwind-tables>)
  endif()
endif()

# Declares a library unless another copy has, and builds it from this copy's sources in `folder`.
function(ingot_runtime_library target folder)
  if(NOT TARGET ${target})
    add_library(${target} STATIC EXCLUDE_FROM_ALL)
    target_compile_features(${target} PRIVATE cxx_std_17)
    target_compile_options(${target} PRIVATE ${compile_options})
    target_link_libraries(${target} PUBLIC ${ARGN})
  endif()
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  get_filename_component(headers ../include ABSOLUTE)
  set_target_properties(${target} PROPERTIES INGOT_REVISION ${revision} SOURCES "${sources}" POSITION_INDEPENDENT_CODE ON
                        INCLUDE_DIRECTORIES "${headers}" INTERFACE_INCLUDE_DIRECTORIES "${headers}")
endfunction()

set(chosen 0)
if(TARGET ingot_runtime_v1)
  get_target_property(chosen ingot_runtime_v1 INGOT_REVISION)
endif()
if(revision GREATER chosen)
  find_package(Threads REQUIRED)
  ingot_runtime_library(ingot_runtime_v1 . Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(ingot_runtime_v1 PROPERTIES INTERFACE_LINK_OPTIONS "${link_options}")
  ingot_runtime_library(ingot_runtime_v1_generation generation ingot_runtime_v1)
  ingot_runtime_library(ingot_runtime_v1_gpu gpu ingot_runtime_v1)
  foreach(device opencl cuda webgpu)
    ingot_runtime_library(ingot_runtime_v1_${device} ${device} ingot_runtime_v1_gpu)
    set_target_properties(ingot_runtime_v1_${device} PROPERTIES
                          INTERFACE_LINK_OPTIONS ${require_symbol}ingot_runtime_v1_${device}_anchor)
  endforeach()
endif()
