# What is installed. Every path in it is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# For the check in torch.h.
if(absl_VERSION MATCHES "^[0-9]+$")
  foreach(target mirrorfeed_shared mirrorfeed_static)
    target_compile_definitions(${target} INTERFACE
      $<INSTALL_INTERFACE:MIRRORFEED_ABSEIL_RELEASE=${absl_VERSION}>)
  endforeach()
endif()

# Apart, since only the static library needs what mirrorfeed itself links.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mirrorfeed)
install(TARGETS mirrorfeed_c mirrorfeed_shared EXPORT mirrorfeed-shared
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS mirrorfeed_static EXPORT mirrorfeed-static
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(export mirrorfeed-shared mirrorfeed-static)
  install(EXPORT ${export} NAMESPACE mirrorfeed:: DESTINATION ${package_folder})
endforeach()
foreach(folder IN LISTS header_folders)
  install(DIRECTORY ${folder}/ TYPE INCLUDE)
endforeach()

configure_file(cmake/mirrorfeed-config.cmake.in mirrorfeed-config.cmake @ONLY)
write_basic_package_version_file(mirrorfeed-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/mirrorfeed-config.cmake
  ${PROJECT_BINARY_DIR}/mirrorfeed-config-version.cmake
  cmake/LinkedLibraries.cmake
  DESTINATION ${package_folder})

foreach(kind INCLUDEDIR LIBDIR)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${kind}
    BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
    OUTPUT_VARIABLE relative_${kind})
endforeach()
list(TRANSFORM public_links REPLACE "::" "_" OUTPUT_VARIABLE abseil_modules)
list(JOIN abseil_modules ", " abseil_modules)
foreach(module mirrorfeed mirrorfeed-c)
  configure_file(cmake/${module}.pc.in ${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${module}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
if(MIRRORFEED_PROGRAMS)
  set_target_properties(mirrorfeed_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS mirrorfeed_cli)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packages.cmake)
endif()
