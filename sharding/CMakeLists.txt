mirrorfeed_library(sharding
  SOURCES
    src/auto_shard.cc
    src/balancing.cc
    src/context_part.cc
    src/device_name.cc
    src/early_shard.cc
    src/feed_sharding.cc
    src/field_placement.cc
    src/file_sharding.cc
    src/op_sharding.cc
    src/op_sharding_text.cc
    src/op_sharding_wire.cc
    src/placement.cc
    src/rank_grid.cc
    src/rebatch.cc
    src/steps.cc
    src/worker_index.cc
  PUBLIC mirrorfeed_runtime)
target_include_directories(mirrorfeed_sharding SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR})
