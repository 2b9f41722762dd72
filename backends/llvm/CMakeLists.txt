find_package(LLVM 22.1 REQUIRED CONFIG)

set(targets X86 AArch64 NVPTX WebAssembly)
llvm_map_components_to_libnames(llvm_libraries ${targets} Passes LTO DTLTO Option DebugInfoDWARF DebugInfoPDB LibDriver
                                WindowsDriver ObjCARCOpts TextAPI)
foreach(part ELF COFF MachO Wasm Common)
  find_library(LLD_${part} liblld${part}.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
  list(APPEND lld_libraries ${LLD_${part}})
endforeach()

ingot_component(ingot_llvm ingot_codegen ${lld_libraries} ${llvm_libraries})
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
add_library(ingot_llvm_stand_ins OBJECT ${CMAKE_CURRENT_BINARY_DIR}/unused_targets.c
            ${PROJECT_SOURCE_DIR}/cmake/windows_manifests.cpp)
target_include_directories(ingot_llvm_stand_ins SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(ingot_llvm_stand_ins PRIVATE ingot_settings)
target_link_libraries(ingot_llvm INTERFACE $<TARGET_OBJECTS:ingot_llvm_stand_ins>)
add_dependencies(ingot_llvm ingot_llvm_stand_ins)
