# Ingot's runtime, as the static library ingot_runtime_v1. A program that runs on a GPU links ingot_runtime_v1_opencl or
# ingot_runtime_v1_cuda too; only then are they built. The same goes for ingot_runtime_v1_generation.
#
# Every package carries a copy. Those in one program share the targets, and so one thread pool; they are built from the
# copy with the highest revision, which runs the packages of all earlier ones.
set(revision 5)

# Declares a library unless another copy has, and builds it from this copy's sources in `folder`.
function(ingot_runtime_library target folder)
  if(NOT TARGET ${target})
    add_library(${target} STATIC EXCLUDE_FROM_ALL)
    target_compile_features(${target} PRIVATE cxx_std_17)
    # The time goes into the kernels, so this code is built for size, and a program keeps only what it calls.
    target_compile_options(${target} PRIVATE -fexceptions -fno-rtti -ffunction-sections -fdata-sections
                           "$<$<NOT:$<CONFIG:Debug>>:-Os;-fno-asynchronous-unwind-tables>")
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
  set_target_properties(ingot_runtime_v1 PROPERTIES INTERFACE_LINK_OPTIONS LINKER:--gc-sections)
  ingot_runtime_library(ingot_runtime_v1_generation generation ingot_runtime_v1)
  ingot_runtime_library(ingot_runtime_v1_gpu gpu ingot_runtime_v1)
  foreach(device opencl cuda)
    ingot_runtime_library(ingot_runtime_v1_${device} ${device} ingot_runtime_v1_gpu)
    # The runtime's reference to a device is weak, which alone would take nothing from an archive.
    set_target_properties(ingot_runtime_v1_${device} PROPERTIES INTERFACE_LINK_OPTIONS LINKER:-u,ingot_runtime_v1_${device})
  endforeach()
endif()
