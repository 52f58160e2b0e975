# The module that reads Parquet, Arrow and CSV. It is left out if Arrow is missing.

set(MIRRORFEED_ARROW_PREFIX ${PROJECT_SOURCE_DIR}/build/arrow CACHE PATH
    "Where scripts/get-arrow has put Apache Arrow")
file(GLOB libraries
  ${MIRRORFEED_ARROW_PREFIX}/lib/libparquet.so.* ${MIRRORFEED_ARROW_PREFIX}/lib/libarrow.so.*)
if(NOT libraries)
  message(STATUS "mirrorfeed: Parquet, Arrow and CSV cannot be read until "
                 "scripts/install-format-dependencies has been run")
  return()
endif()

mirrorfeed_module(arrow
  SOURCES csv.cc host.cc ipc_file.cc module.cc parquet_file.cc
  LIBRARIES ${libraries} absl::core_headers)
target_include_directories(mirrorfeed_arrow SYSTEM PRIVATE ${MIRRORFEED_ARROW_PREFIX}/include)

if(NOT mirrorfeed_module_destination)
  return()
endif()
install(DIRECTORY ${MIRRORFEED_ARROW_PREFIX}/licenses/
  DESTINATION ${mirrorfeed_module_destination}/arrow-licenses)
if(SKBUILD)
  # auditwheel copies them from there, under names that cannot clash with PyArrow's.
  set_target_properties(mirrorfeed_arrow PROPERTIES INSTALL_RPATH ${MIRRORFEED_ARROW_PREFIX}/lib)
else()
  set_target_properties(mirrorfeed_arrow PROPERTIES
    INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH OFF)
  install(FILES ${libraries} DESTINATION ${mirrorfeed_module_destination})
endif()
