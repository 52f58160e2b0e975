mirrorfeed_library(vision
  SOURCES
    src/annotated_image.cc
    src/annotation_fields.cc
    src/annotations.cc
    src/auto_augment.cc
    src/block_cache.cc
    src/bound_program.cc
    src/boxes.cc
    src/color_functions.cc
    src/distributions.cc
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
    src/orientation.cc
    src/png.cc
    src/random_erasing.cc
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
