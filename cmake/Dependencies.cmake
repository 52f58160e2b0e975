# The libraries that mirrorfeed is built on, each as an imported target.

find_package(absl REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# These have no CMake package, or one whose target has had two names.
find_package(PkgConfig REQUIRED)
pkg_check_modules(mirrorfeed_exif REQUIRED QUIET IMPORTED_TARGET libexif)
pkg_check_modules(mirrorfeed_isal REQUIRED QUIET IMPORTED_TARGET libisal)
pkg_check_modules(mirrorfeed_spng REQUIRED QUIET IMPORTED_TARGET spng)
pkg_check_modules(mirrorfeed_yaml REQUIRED QUIET IMPORTED_TARGET yaml-cpp)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
