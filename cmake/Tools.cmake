# The compilers and libraries that ./dev installs. Its own builds and pip's use these settings, and so share a ccache.
execute_process(COMMAND bash ${CMAKE_SOURCE_DIR}/dev tools OUTPUT_VARIABLE tools OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND bash ${CMAKE_SOURCE_DIR}/dev tools web OUTPUT_VARIABLE web_tools OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
set(EMSCRIPTEN_COMPILER ${web_tools}/bin/em++)
set(CMAKE_PREFIX_PATH ${tools})
set(CMAKE_C_COMPILER ${tools}/bin/gcc)
set(CMAKE_CXX_COMPILER ${tools}/bin/g++)
set(CMAKE_CXX_COMPILER_LAUNCHER ${tools}/bin/ccache base_dir=${CMAKE_SOURCE_DIR} hash_dir=false)
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
set(Python3_EXECUTABLE ${tools}/bin/python)
add_link_options(-B${tools}/bin -fuse-ld=lld)
