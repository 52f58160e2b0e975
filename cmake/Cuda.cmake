# Turns CUDA on where a toolkit is found, and sets MIRRORFEED_HAS_CUDA,
# MIRRORFEED_HAS_NCCL and MIRRORFEED_HAS_NVJPEG.

set(MIRRORFEED_HAS_CUDA OFF)
set(MIRRORFEED_HAS_NCCL OFF)
set(MIRRORFEED_HAS_NVJPEG OFF)
if(MIRRORFEED_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_PATH /usr/local/cuda
               PATH_SUFFIXES bin)
endif()

if(MIRRORFEED_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    # Code for A100 and H100, and PTX for the T4 and for later cards.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90)
  endif()
  # With the runtime linked in, the programs start on a machine with no driver.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    # Debian 12's CMake does not know that nvcc speaks C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  find_package(CUDAToolkit 12 REQUIRED)
  set(MIRRORFEED_HAS_CUDA ON)
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(NCCL_INCLUDE_DIR)
    set(MIRRORFEED_HAS_NCCL ON)
  endif()
  find_path(NVJPEG_INCLUDE_DIR nvjpeg.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(NVJPEG_INCLUDE_DIR)
    set(MIRRORFEED_HAS_NVJPEG ON)
  endif()
endif()
message(STATUS "mirrorfeed: CUDA back end ${MIRRORFEED_HAS_CUDA}, "
  "NCCL ${MIRRORFEED_HAS_NCCL}, nvJPEG ${MIRRORFEED_HAS_NVJPEG}")
