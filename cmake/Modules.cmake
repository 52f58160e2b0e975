# Optional modules, which base/interface/modules.h finds and loads. The places
# here must be among those in which it looks.

set(mirrorfeed_module_folder ${CMAKE_BINARY_DIR}/mirrorfeed-modules)
set(mirrorfeed_bin_to_lib ../lib)
if(SKBUILD)
  set(mirrorfeed_module_destination mirrorfeed/mirrorfeed-modules)
elseif(MIRRORFEED_INSTALL)
  include(GNUInstallDirs)
  set(mirrorfeed_module_destination ${CMAKE_INSTALL_LIBDIR}/mirrorfeed-modules)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR
    BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE mirrorfeed_bin_to_lib)
endif()

# All those whose libraries were found.
add_custom_target(mirrorfeed_modules)

# NAME.so, as the target mirrorfeed_NAME. It exports only its entry point, so
# what it links statically cannot clash with another copy in the process.
function(mirrorfeed_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  set(target mirrorfeed_${name})
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: ${target}_v*; local: *; };\n")
  add_library(${target} MODULE ${arg_SOURCES})
  mirrorfeed_configure(${target})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name}
    # The expression keeps a generator from adding a folder for each build type.
    LIBRARY_OUTPUT_DIRECTORY $<1:${mirrorfeed_module_folder}>
    LINK_DEPENDS ${exports} INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  if(NOT MIRRORFEED_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  add_dependencies(mirrorfeed_modules ${target})
  if(mirrorfeed_module_destination)
    install(TARGETS ${target} DESTINATION ${mirrorfeed_module_destination} OPTIONAL)
  endif()
endfunction()
