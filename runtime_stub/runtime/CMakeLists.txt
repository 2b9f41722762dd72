# Ingot's runtime, as the static library ingot_runtime_v1.
#
# Every package carries a copy. Those in one program share the target, and so one thread pool; it is built from the
# copy with the highest revision, which runs the packages of all earlier ones.
set(revision 1)

if(NOT TARGET ingot_runtime_v1)
  find_package(Threads REQUIRED)
  add_library(ingot_runtime_v1 STATIC)
  target_compile_features(ingot_runtime_v1 PRIVATE cxx_std_17)
  target_compile_options(ingot_runtime_v1 PRIVATE -fexceptions $<$<CONFIG:>:-O2>)
  target_link_libraries(ingot_runtime_v1 PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(ingot_runtime_v1 PROPERTIES POSITION_INDEPENDENT_CODE ON INGOT_REVISION 0)
endif()

get_target_property(chosen ingot_runtime_v1 INGOT_REVISION)
if(revision GREATER chosen)
  set(sources api.cpp cpu_kernels.cpp failure.cpp inputs.cpp machine.cpp memory.cpp model.cpp package_file.cpp
              replay.cpp schedule_file.cpp session.cpp sizes.cpp team.cpp thread_pool.cpp)
  list(TRANSFORM sources PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
  get_filename_component(headers "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
  set_target_properties(ingot_runtime_v1 PROPERTIES INGOT_REVISION ${revision} SOURCES "${sources}"
                        INCLUDE_DIRECTORIES "${headers}" INTERFACE_INCLUDE_DIRECTORIES "${headers}")
endif()
