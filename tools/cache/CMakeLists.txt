# Packages as single files, and the cache that keeps them between runs of a program.
ingot_component(ingot_cache ingot_driver ingot_runtime_v1)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(ingot_cache SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(digest.cpp PROPERTIES COMPILE_OPTIONS -O3)
