mirrorfeed_library(base
  SOURCES src/buffer.cc src/checksum.cc src/errors.cc src/units.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format
  PRIVATE absl::time ZLIB::ZLIB)
