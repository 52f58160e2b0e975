mirrorfeed_library(kernels
  SOURCES
    src/combine.cc
    src/dtype.cc
    src/gather.cc
    src/normalize_bytes.cc
    src/permutation.cc
    src/philox.cc
    src/reframe.cc
    src/resident_gather.cc
    src/row_order.cc
    src/value_op.cc
  PUBLIC mirrorfeed_base)

# Lets the compiler turn selects between floating-point results into SIMD.
target_compile_options(mirrorfeed_kernels PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-fno-trapping-math>)

# A loop for each pair of dtypes takes long to compile; nothing should wait for it.
set_source_files_properties(src/value_op.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

if(MIRRORFEED_HAS_CUDA)
  target_sources(mirrorfeed_kernels PRIVATE
    src/combine_kernel.cu src/image_batch_kernel.cu src/resident_gather_kernel.cu)
  target_link_libraries(mirrorfeed_kernels PRIVATE CUDA::cudart_static)
endif()
