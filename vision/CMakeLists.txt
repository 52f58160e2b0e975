mirrorfeed_library(vision
  SOURCES
    src/block_cache.cc
    src/bmp.cc
    src/decode_mask.cc
    src/device_decoder.cc
    src/device_decoding.cc
    src/gpu_image_api.cc
    src/image_folder.cc
    src/image_functions.cc
    src/image_job.cc
    src/image_program.cc
    src/image_reader.cc
    src/image_rewrites.cc
    src/jpeg.cc
    src/module_reader.cc
    src/orientation.cc
    src/png.cc
    src/raster_reader.cc
  PUBLIC mirrorfeed_formats
  PRIVATE JPEG::JPEG PkgConfig::mirrorfeed_exif PkgConfig::mirrorfeed_spng)

# Only its header is needed here: it is loaded when it is first used.
if(MIRRORFEED_HAS_NVJPEG)
  target_sources(mirrorfeed_vision PRIVATE src/nvjpeg_library.cc)
  target_include_directories(mirrorfeed_vision SYSTEM PRIVATE ${NVJPEG_INCLUDE_DIR})
  target_link_libraries(mirrorfeed_vision PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
else()
  target_sources(mirrorfeed_vision PRIVATE src/nvjpeg_library_absent.cc)
endif()

# The module for one format. It is left out if a library that it needs is missing.
function(mirrorfeed_image_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PACKAGES")
  pkg_check_modules(mirrorfeed_lib${name} QUIET IMPORTED_TARGET ${arg_PACKAGES})
  if(NOT mirrorfeed_lib${name}_FOUND)
    list(JOIN arg_PACKAGES " and " packages)
    message(STATUS "mirrorfeed: ${name} images cannot be decoded without ${packages}, "
                   "which scripts/install-format-dependencies installs")
    return()
  endif()
  mirrorfeed_module(${name}
    SOURCES ${arg_SOURCES} LIBRARIES mirrorfeed_base PkgConfig::mirrorfeed_lib${name})
endfunction()

if(MIRRORFEED_FORMAT_MODULES)
  mirrorfeed_image_module(gif SOURCES src/module/gif.cc PACKAGES libgif>=5.1)
  mirrorfeed_image_module(tiff
    SOURCES src/module/tiff.cc src/module/tiff_handle.cc PACKAGES libtiff-4>=4.5)
  mirrorfeed_image_module(webp SOURCES src/module/webp.cc PACKAGES libwebp libwebpdemux)
endif()
