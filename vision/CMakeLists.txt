mirrorfeed_library(vision
  SOURCES
    src/annotated_image.cc
    src/annotation_fields.cc
    src/annotations.cc
    src/auto_augment.cc
    src/block_cache.cc
    src/bmp.cc
    src/bound_program.cc
    src/boxes.cc
    src/color_functions.cc
    src/decode_mask.cc
    src/distributions.cc
    src/field_roles.cc
    src/geometry_functions.cc
    src/gpu_image_api.cc
    src/image_field.cc
    src/image_folder.cc
    src/image_job.cc
    src/image_operators.cc
    src/image_program.cc
    src/image_reader.cc
    src/image_rewrites.cc
    src/image_runner.cc
    src/image_step.cc
    src/image_writer.cc
    src/jpeg.cc
    src/lazy_image.cc
    src/mix_stage.cc
    src/mixed_table.cc
    src/module_reader.cc
    src/orientation.cc
    src/png.cc
    src/random_erasing.cc
    src/raster_reader.cc
  PUBLIC mirrorfeed_formats
  PRIVATE JPEG::JPEG PkgConfig::mirrorfeed_exif PkgConfig::mirrorfeed_spng)

if(MIRRORFEED_HAS_CUDA)
  target_compile_definitions(mirrorfeed_vision PRIVATE MIRRORFEED_HAS_IMAGE_KERNEL)
endif()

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
