mirrorfeed_library(base
  SOURCES src/buffer.cc src/errors.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format)
