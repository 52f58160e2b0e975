cmake_minimum_required(VERSION 3.25)
include(cmake/Version.cmake)
project(mirrorfeed VERSION ${mirrorfeed_release} LANGUAGES CXX
  DESCRIPTION "An input pipeline runtime for mirrored training")

option(MIRRORFEED_CUDA "Use the CUDA Toolkit if there is one" ON)
option(MIRRORFEED_MPI "Use MPI if there is one" ON)
option(MIRRORFEED_REMOTE "Build the module that reads URLs, if its libraries are there"
       ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFEED_FORMAT_MODULES
       "Build the modules for Parquet, HDF5, audio and so on, if their libraries are there"
       ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFEED_TORCH "Find libtorch, for mirrorfeed::torch and its example" OFF)
option(MIRRORFEED_PYTHON "Build the Python package, as pip does" OFF)
option(MIRRORFEED_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFEED_PROGRAMS "Build the command, examples and benchmarks"
       ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFEED_INSTALL "Add the rules for installing" ${PROJECT_IS_TOP_LEVEL})
option(MIRRORFEED_WERROR "Treat warnings as errors" OFF)
set(MIRRORFEED_SANITIZE "" CACHE STRING
    "Sanitizers to build with, such as thread or address,undefined")

# Much the quicker build. It holds for these folders only, not for a parent.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
# Parsing the headers of std and abseil takes as long as compiling five sources.
# Smaller batches are quicker to rebuild, and use more cores.
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)
endif()

include(cmake/Cuda.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Mpi.cmake)
include(cmake/Targets.cmake)
include(cmake/Modules.cmake)

# Each folder uses only those before it.
add_subdirectory(base)
add_subdirectory(kernels)
add_subdirectory(io)
if(MIRRORFEED_REMOTE)
  add_subdirectory(remote)
endif()
add_subdirectory(devices)
add_subdirectory(runtime)
add_subdirectory(formats)
add_subdirectory(vision)
add_subdirectory(audio)
add_subdirectory(sharding)
add_subdirectory(strategy)
add_subdirectory(preview)
add_subdirectory(config)
add_subdirectory(bridges)
include(cmake/Libraries.cmake)

if(MIRRORFEED_PROGRAMS)
  add_subdirectory(bench)
  add_subdirectory(cli)
  add_subdirectory(examples)
endif()
if(MIRRORFEED_PYTHON)
  add_subdirectory(python)
endif()
if(MIRRORFEED_INSTALL)
  include(cmake/Install.cmake)
endif()
if(MIRRORFEED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
