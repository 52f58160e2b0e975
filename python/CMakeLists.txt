# The package is put together in this folder's mirrorfeed/, where it can be
# imported. pyproject.toml has the settings with which pip builds it.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
# nanobind's own sources are not written to be joined.
set(unity_build ${CMAKE_UNITY_BUILD})
set(CMAKE_UNITY_BUILD OFF)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/mirrorfeed)

nanobind_add_module(mirrorfeed_python
  FREE_THREADED NB_DOMAIN mirrorfeed NB_SUPPRESS_WARNINGS
  src/arrays.cc
  src/blocking.cc
  src/callback.cc
  src/datasets.cc
  src/elements.cc
  src/errors.cc
  src/feeds.cc
  src/interpreter.cc
  src/mailbox.cc
  src/module.cc
  src/reports.cc
  src/saving.cc
  src/stats.cc
  src/steps.cc
  src/tables.cc
  src/user_code.cc)
mirrorfeed_configure(mirrorfeed_python)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(mirrorfeed_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
  UNITY_BUILD ${unity_build} LINK_DEPENDS ${exports}
  INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(mirrorfeed_python PRIVATE
  mirrorfeed_bridges absl::cleanup absl::cord dlpack::dlpack)
target_link_options(mirrorfeed_python PRIVATE LINKER:--version-script=${exports})

file(GLOB written CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/mirrorfeed
  mirrorfeed/*.py mirrorfeed/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(name IN LISTS written)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/mirrorfeed/${name} ${package}/${name}
    SYMBOLIC)
endforeach()

set(generated _core.pyi _settings.py _sources.py _stages.py arrays.py fn.py)
list(TRANSFORM generated PREPEND ${package}/)
add_custom_command(OUTPUT ${generated}
  DEPENDS mirrorfeed_python generate.py
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/generate.py
    $<TARGET_FILE:mirrorfeed_python> ${package})
add_custom_target(mirrorfeed_package ALL DEPENDS ${generated})

if(SKBUILD)
  install(TARGETS mirrorfeed_python DESTINATION mirrorfeed)
  install(FILES ${generated} DESTINATION mirrorfeed)
  set_target_properties(mirrorfeed_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS mirrorfeed_cli DESTINATION mirrorfeed/bin)
endif()
