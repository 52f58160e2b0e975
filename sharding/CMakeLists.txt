mirrorfeed_library(sharding
  SOURCES src/steps.cc
  PUBLIC mirrorfeed_runtime)
