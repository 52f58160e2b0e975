# The module that reads JSON Lines. It is left out if simdjson is missing.

find_package(simdjson QUIET)
if(NOT simdjson_FOUND)
  message(STATUS "mirrorfeed: JSON Lines cannot be read without simdjson, "
                 "which scripts/install-format-dependencies installs")
  return()
endif()

mirrorfeed_module(json SOURCES module.cc LIBRARIES simdjson::simdjson)
