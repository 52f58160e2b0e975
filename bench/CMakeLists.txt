# The C++ contestants. bench/run starts one process for each.
mirrorfeed_program(mirrorfeed_bench
  SOURCES
    src/data_files.cc
    src/feed_contestant.cc
    src/hand_kernels.cc
    src/hand_loop.cc
    src/main.cc
    src/options.cc
    src/photographs.cc
    src/referee.cc
    src/workload.cc
  LIBRARIES mirrorfeed::mirrorfeed Threads::Threads PkgConfig::mirrorfeed_isal)
target_include_directories(mirrorfeed_bench SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(mirrorfeed_bench PRIVATE
  MIRRORFEED_BUILD="${PROJECT_VERSION}, $<CONFIG>, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

if(MIRRORFEED_HAS_CUDA)
  target_sources(mirrorfeed_bench PRIVATE src/gpu.cu)
  target_link_libraries(mirrorfeed_bench PRIVATE CUDA::cudart_static)
endif()

mirrorfeed_program(restore_bench
  SOURCES src/restore.cc LIBRARIES mirrorfeed::mirrorfeed)

if(MIRRORFEED_HAS_NCCL)
  find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
endif()
if(NCCL_LIBRARY)
  mirrorfeed_program(all_reduce_bench SOURCES src/all_reduce.cu
    LIBRARIES mirrorfeed::mirrorfeed absl::cleanup ${NCCL_LIBRARY})
  target_include_directories(all_reduce_bench SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()
