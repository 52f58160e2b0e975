mirrorfeed_library(kernels
  SOURCES
    src/bicubic.cc
    src/bilinear.cc
    src/blur.cc
    src/border.cc
    src/byte_table.cc
    src/color.cc
    src/combine.cc
    src/dtype.cc
    src/erasure.cc
    src/gather.cc
    src/mixing.cc
    src/noise.cc
    src/normalize_bytes.cc
    src/permutation.cc
    src/philox.cc
    src/reframe.cc
    src/resident_gather.cc
    src/row_order.cc
    src/value_op.cc
    src/warp.cc
  PUBLIC mirrorfeed_base)

# Lets the compiler turn selects between floating-point results into SIMD.
target_compile_options(mirrorfeed_kernels PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-fno-trapping-math>)

# A short loop that straddles a cache line runs up to a third slower, so speed
# would change with any other change to the program.
target_compile_options(mirrorfeed_kernels PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-falign-loops=32>)

# A loop for each pair of dtypes takes long to compile; nothing should wait for it.
set_source_files_properties(src/value_op.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

# A square root that may set errno is not vectorised.
set_source_files_properties(src/erasure.cc src/noise.cc PROPERTIES COMPILE_OPTIONS -fno-math-errno)

if(MIRRORFEED_HAS_CUDA)
  # As one batch, which CMake makes of CUDA sources only from 3.31 on.
  set(kernels combine image_batch resident_gather)
  list(TRANSFORM kernels REPLACE .+ "#include \"kernels/src/\\0_kernel.cu\"")
  list(JOIN kernels "\n" includes)
  file(CONFIGURE OUTPUT kernels.cu CONTENT "${includes}\n")
  target_sources(mirrorfeed_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/kernels.cu)
  target_link_libraries(mirrorfeed_kernels PRIVATE CUDA::cudart_static)
endif()
