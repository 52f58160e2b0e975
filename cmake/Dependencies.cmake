# The libraries that mirrorfeed is built on, each as an imported target.

find_package(absl REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/LinkedLibraries.cmake)

# These are only headers.
find_package(dlpack REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
