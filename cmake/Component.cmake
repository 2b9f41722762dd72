# Settings shared by every target that is compiled from this repository.
add_library(ingot_settings INTERFACE)
target_include_directories(ingot_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(ingot_settings INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                                                -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)

# A static library of all the sources in and below the current folder.
function(ingot_component name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ingot_settings ${ARGN})
  set_property(GLOBAL APPEND PROPERTY INGOT_COMPONENTS ${name})
endfunction()
