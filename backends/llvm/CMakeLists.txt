find_package(LLVM 22.1 REQUIRED CONFIG)

set(targets X86 AArch64 NVPTX)
llvm_map_components_to_libnames(llvm_libraries ${targets} Passes LTO DTLTO Option DebugInfoDWARF)
find_library(LLD_ELF liblldELF.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(LLD_COMMON liblldCommon.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)

ingot_component(ingot_llvm ingot_codegen ${LLD_ELF} ${LLD_COMMON} ${llvm_libraries})
target_include_directories(ingot_llvm SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})

# lld registers every target that LLVM was built with. Empty stand-ins keep the unused ones out of the program.
set(stand_ins "")
foreach(target IN LISTS LLVM_TARGETS_TO_BUILD)
  if(NOT target IN_LIST targets)
    foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
      string(APPEND stand_ins "void LLVMInitialize${target}${part}(void) {}\n")
    endforeach()
  endif()
endforeach()
file(CONFIGURE OUTPUT unused_targets.c CONTENT "${stand_ins}")
add_library(ingot_unused_targets OBJECT ${CMAKE_CURRENT_BINARY_DIR}/unused_targets.c)
target_link_libraries(ingot_llvm INTERFACE $<TARGET_OBJECTS:ingot_unused_targets>)
add_dependencies(ingot_llvm ingot_unused_targets)
