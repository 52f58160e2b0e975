mirrorfeed_library(vision
  SOURCES
    src/block_cache.cc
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
    src/orientation.cc
    src/png.cc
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
