mirrorfeed_library(audio
  SOURCES src/decode_audio.cc src/decoder.cc src/format.cc
  PUBLIC mirrorfeed_formats)
mirrorfeed_not_hot(mirrorfeed_audio)

if(NOT MIRRORFEED_FORMAT_MODULES)
  return()
endif()

# The module that decodes. It is left out if a library that it needs is missing.
pkg_check_modules(mirrorfeed_sound QUIET IMPORTED_TARGET sndfile>=1.1 ogg soxr)
if(NOT mirrorfeed_sound_FOUND)
  message(STATUS "mirrorfeed: audio cannot be decoded without libsndfile, libogg and "
                 "libsoxr, which scripts/install-format-dependencies installs")
  return()
endif()

mirrorfeed_module(sndfile
  SOURCES
    src/module/containers.cc
    src/module/module.cc
    src/module/mp3_frames.cc
    src/module/resampler.cc
    src/module/sound_file.cc
  LIBRARIES mirrorfeed_base absl::cleanup PkgConfig::mirrorfeed_sound)
