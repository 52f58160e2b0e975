# A new format is a folder of src/ and a line of src/catalog.inc. Its public
# header, if it has one, is src/NAME/include/mirrorfeed/NAME.h. Code that
# needs a heavy library is an optional module, in src/NAME/module.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER sources EXCLUDE REGEX "/formats/src/[^/]+/module/")
file(GLOB own_header_folders CONFIGURE_DEPENDS src/*/include)

mirrorfeed_library(formats
  SOURCES ${sources}
  PUBLIC mirrorfeed_runtime
  PRIVATE absl::cleanup absl::cord LibArchive::LibArchive mirrorfeed::iconv
    nlohmann_json::nlohmann_json)
target_include_directories(mirrorfeed_formats
  PUBLIC ${own_header_folders})
target_include_directories(mirrorfeed_formats SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR})

file(GLOB modules CONFIGURE_DEPENDS src/*/module)
if(MIRRORFEED_FORMAT_MODULES)
  foreach(module IN LISTS modules)
    add_subdirectory(${module})
  endforeach()
endif()
