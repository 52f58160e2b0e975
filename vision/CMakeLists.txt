mirrorfeed_library(vision
  SOURCES
    src/device_decoding.cc
    src/image_folder.cc
    src/image_functions.cc
    src/image_job.cc
    src/image_program.cc
    src/image_reader.cc
    src/image_rewrites.cc
    src/jpeg.cc
    src/orientation.cc
    src/png.cc
  PUBLIC mirrorfeed_formats
  PRIVATE JPEG::JPEG PkgConfig::mirrorfeed_exif PkgConfig::mirrorfeed_spng)
