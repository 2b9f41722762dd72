# An installation needs only glibc, and works wherever it is moved. Its libraries have a folder of their own, so that
# no other program finds them.
set(private lib/ingot)
# A wheel is an installation inside the Python module, where the others have the module inside the installation.
if(SKBUILD)
  set(module .)
else()
  set(module ${private}/python/ingot)
endif()
set(search_path "$ORIGIN/../${private}")

set_target_properties(ingot PROPERTIES INSTALL_RPATH ${search_path})
install(TARGETS ingot RUNTIME DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${private}/ DESTINATION ${private})

install(TARGETS ingot_python_runtime LIBRARY DESTINATION ${module})
install(DIRECTORY tools/python/ingot/ DESTINATION ${module} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY runtime_stub/include runtime_stub/runtime DESTINATION share/ingot)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(lib/cmake/Ingot/IngotConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
configure_file(cmake/IngotConfig.cmake lib/cmake/Ingot/IngotConfig.cmake COPYONLY)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake DESTINATION lib)
install(FILES README.md DESTINATION share/doc/ingot)
install(DIRECTORY docs licenses DESTINATION share/doc/ingot)

# conda's gcc adds its own folder to every search path, and --strip passes over libraries that we did not build.
string(CONFIGURE [[
  set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
  file(RPATH_SET FILE "${root}/bin/ingot" NEW_RPATH "@search_path@")
  file(RPATH_SET FILE "${root}/@private@/libingot.so" NEW_RPATH "$ORIGIN")
  file(RPATH_REMOVE FILE "${root}/@module@/_native.abi3.so")
  if(NOT EXISTS "${root}/@module@/bin")
    file(CREATE_LINK ../../../../bin "${root}/@module@/bin" SYMBOLIC)
  endif()
  if(CMAKE_INSTALL_DO_STRIP)
    file(GLOB libraries "${root}/@private@/*.so*")
    execute_process(COMMAND "@CMAKE_STRIP@" --strip-unneeded ${libraries} COMMAND_ERROR_IS_FATAL ANY)
  endif()
]] finish @ONLY)
install(CODE "${finish}")

# With these, find_package takes the build folder for an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/runtime_stub ${PROJECT_BINARY_DIR}/share/ingot SYMBOLIC)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME ingot-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
