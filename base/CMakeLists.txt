mirrorfeed_library(base
  SOURCES
    src/budget.cc
    src/buffer.cc
    src/checksum.cc
    src/client.cc
    src/errors.cc
    src/units.cc
    src/whole_file.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format
  PRIVATE absl::cleanup absl::time ZLIB::ZLIB)
