add_library(ingot_fuzzed_readers STATIC importer.cpp model_mutation.cpp npy.cpp schedule.cpp)
target_link_libraries(ingot_fuzzed_readers PUBLIC ingot_frontend_onnx ingot_runtime_v1 PRIVATE ONNX::onnx)

# These need clang: see `./dev fuzz`. Naming npy.cpp here spares them the code generators.
function(ingot_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL main.cpp ${PROJECT_SOURCE_DIR}/tools/host/npy.cpp)
  target_compile_definitions(fuzz_${name} PRIVATE ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE ingot_fuzzed_readers -fsanitize=fuzzer)
endfunction()

ingot_fuzzer(importer READER=acceptsModel MUTATOR=withOneFieldChanged)
ingot_fuzzer(npy READER=acceptsNpy)
ingot_fuzzer(schedule READER=acceptsSchedule)
