# The workloads and their contestants, for `mirrorfeed bench` and bench/compare.
add_library(mirrorfeed_workloads STATIC
  src/all_reduce.cc
  src/cases.cc
  src/data_files.cc
  src/feed_contestant.cc
  src/gpu_baselines.cc
  src/hand_kernels.cc
  src/hand_loop.cc
  src/hardware.cc
  src/jpeg_loop.cc
  src/lineup.cc
  src/options.cc
  src/photographs.cc
  src/ranks.cc
  src/recipe_tally.cc
  src/referee.cc
  src/rounds.cc
  src/serial_share.cc
  src/suite.cc
  src/synthetic_jpeg.cc
  src/thread_times.cc
  src/workload.cc)
mirrorfeed_configure(mirrorfeed_workloads)
target_link_libraries(mirrorfeed_workloads
  PUBLIC mirrorfeed::mirrorfeed
  PRIVATE absl::str_format JPEG::JPEG Threads::Threads PkgConfig::mirrorfeed_isal)
target_include_directories(mirrorfeed_workloads SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(mirrorfeed_workloads PUBLIC
  MIRRORFEED_BUILD="${PROJECT_VERSION}, $<CONFIG>, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
if(MIRRORFEED_HAS_CUDA)
  target_compile_definitions(mirrorfeed_workloads PRIVATE MIRRORFEED_HAS_CUDA=1)
  target_sources(mirrorfeed_workloads PRIVATE src/training_kernel.cu)
  target_link_libraries(mirrorfeed_workloads PRIVATE CUDA::cudart_static)
endif()

# One contestant. bench/compare starts a process for each.
mirrorfeed_program(mirrorfeed_bench
  SOURCES src/main.cc LIBRARIES mirrorfeed_workloads)

mirrorfeed_program(restore_bench
  SOURCES src/restore.cc LIBRARIES mirrorfeed::mirrorfeed)

# For bench/compare-storage, compare-formats and compare-language.
mirrorfeed_program(pipeline_bench
  SOURCES src/pipeline.cc LIBRARIES mirrorfeed::mirrorfeed)
