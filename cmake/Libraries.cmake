# What trainers link: the folders' objects, joined into a static and a shared
# library. docs/installing.md describes each target.

# The parts' properties, less the links among themselves and to mere headers.
get_property(parts GLOBAL PROPERTY MIRRORFEED_PARTS)
foreach(list objects header_folders all_links public_links)
  set(${list} "")
endforeach()
foreach(part IN LISTS parts)
  get_target_property(folders ${part} INTERFACE_INCLUDE_DIRECTORIES)
  get_target_property(links ${part} LINK_LIBRARIES)
  get_target_property(interface ${part} INTERFACE_LINK_LIBRARIES)
  list(APPEND objects $<TARGET_OBJECTS:${part}>)
  list(APPEND header_folders ${folders})
  list(APPEND all_links ${links})
  list(APPEND public_links ${interface})
endforeach()
list(FILTER all_links EXCLUDE REGEX "^(mirrorfeed_|dlpack::|nlohmann_json::)")
list(FILTER public_links INCLUDE REGEX "^absl::")
list(REMOVE_DUPLICATES header_folders)
list(REMOVE_DUPLICATES all_links)
list(REMOVE_DUPLICATES public_links)

function(mirrorfeed_whole_library name type)
  add_library(mirrorfeed_${name} ${type} ${objects})
  add_library(mirrorfeed::${name} ALIAS mirrorfeed_${name})
  set_target_properties(mirrorfeed_${name} PROPERTIES
    OUTPUT_NAME mirrorfeed EXPORT_NAME ${name} LINKER_LANGUAGE CXX
    EXCLUDE_FROM_ALL $<NOT:$<BOOL:${MIRRORFEED_INSTALL}>>)
  target_include_directories(mirrorfeed_${name} INTERFACE
    "$<BUILD_INTERFACE:${header_folders}>")
endfunction()

function(mirrorfeed_needs_cxx target)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_link_libraries(${target} INTERFACE ${public_links})
endfunction()

mirrorfeed_whole_library(static STATIC)
mirrorfeed_needs_cxx(mirrorfeed_static)
target_link_libraries(mirrorfeed_static PRIVATE ${all_links})

# The shared library as C sees it, which asks nothing of those who link it.
mirrorfeed_whole_library(c SHARED)
set(exports ${PROJECT_BINARY_DIR}/exports.map)
configure_file(cmake/exports.map.in ${exports} @ONLY)
set_target_properties(mirrorfeed_c PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${exports} INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(mirrorfeed_c PRIVATE "$<BUILD_INTERFACE:${all_links}>")
target_link_options(mirrorfeed_c PRIVATE LINKER:--version-script=${exports})
# A sanitizer's runtime is the program's to link.
if(NOT MIRRORFEED_SANITIZE)
  target_link_options(mirrorfeed_c PRIVATE LINKER:--no-undefined)
endif()

add_library(mirrorfeed_shared INTERFACE)
add_library(mirrorfeed::shared ALIAS mirrorfeed_shared)
set_target_properties(mirrorfeed_shared PROPERTIES EXPORT_NAME shared)
target_link_libraries(mirrorfeed_shared INTERFACE mirrorfeed_c)
mirrorfeed_needs_cxx(mirrorfeed_shared)

# The project's own programs and tests take the parts, which hide no symbol.
add_library(mirrorfeed INTERFACE)
add_library(mirrorfeed::mirrorfeed ALIAS mirrorfeed)
set(is_own $<BOOL:$<TARGET_PROPERTY:MIRRORFEED_USES_INTERNALS>>)
set(chosen $<IF:$<BOOL:${BUILD_SHARED_LIBS}>,mirrorfeed_shared,mirrorfeed_static>)
target_link_libraries(mirrorfeed INTERFACE
  $<IF:${is_own},mirrorfeed_bridges,${chosen}>)
