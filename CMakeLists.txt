cmake_minimum_required(VERSION 3.25)
project(mirrorfeed VERSION 0.1.0 LANGUAGES CXX)

option(MIRRORFEED_CUDA "Use the CUDA Toolkit if there is one" ON)
option(MIRRORFEED_MPI "Use MPI if there is one" ON)
option(MIRRORFEED_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFEED_PROGRAMS "Build the command, examples and benchmarks"
       ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFEED_WERROR "Treat warnings as errors" OFF)
set(MIRRORFEED_SANITIZE "" CACHE STRING
    "Sanitizers to build with, such as thread or address,undefined")

include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Mpi.cmake)
include(cmake/Targets.cmake)

# Each folder uses only those before it.
add_subdirectory(base)
add_subdirectory(kernels)
add_subdirectory(runtime)
add_subdirectory(sharding)
add_subdirectory(strategy)
add_subdirectory(config)

# What a trainer links.
add_library(mirrorfeed INTERFACE)
target_link_libraries(mirrorfeed INTERFACE mirrorfeed_config)
add_library(mirrorfeed::mirrorfeed ALIAS mirrorfeed)

if(MIRRORFEED_PROGRAMS)
  add_subdirectory(cli)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(MIRRORFEED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
