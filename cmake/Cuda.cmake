# Turns CUDA on where a toolkit is found, and sets MIRRORFEED_HAS_CUDA,
# MIRRORFEED_HAS_NCCL, MIRRORFEED_HAS_NVJPEG and nvcc's MIRRORFEED_CUDA_CODE.

set(MIRRORFEED_CUDA_CODE "")
set(MIRRORFEED_HAS_CUDA OFF)
set(MIRRORFEED_HAS_NCCL OFF)
set(MIRRORFEED_HAS_NVJPEG OFF)
if(MIRRORFEED_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_PATH /usr/local/cuda
               PATH_SUFFIXES bin)
endif()

if(MIRRORFEED_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    # Machine code for every family from the T4 on, since a driver that is older
    # than the toolkit refuses its PTX, which is only for cards yet to come. All
    # is made from that one PTX, so that each source is parsed once.
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code
      OUTPUT_VARIABLE known_cards)
    foreach(card sm_75 sm_80 sm_90 sm_100 sm_120)
      if(known_cards MATCHES ${card})
        list(APPEND MIRRORFEED_CUDA_CODE --generate-code=arch=compute_75,code=${card})
      endif()
    endforeach()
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
