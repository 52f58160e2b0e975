mirrorfeed_library(runtime
  SOURCES
    src/element.cc
    src/executor/available_cpus.cc
    src/executor/executor.cc
    src/executor/fill.cc
    src/formats/archive.cc
    src/formats/file_bytes.cc
    src/formats/idx.cc
    src/formats/npy.cc
    src/formats/npz.cc
    src/formats/raw.cc
    src/functions/arithmetic.cc
    src/functions/assert_greater.cc
    src/functions/bound_map.cc
    src/functions/callables.cc
    src/functions/map_table.cc
    src/functions/one_hot.cc
    src/functions/shapes.cc
    src/functions/stateful_random.cc
    src/graph/backlog_cursor.cc
    src/graph/cursor.cc
    src/graph/materialize.cc
    src/graph/node.cc
    src/graph/sequencer.cc
    src/graph/state.cc
    src/rewrites/map_parallelization.cc
    src/rewrites/noop_elimination.cc
    src/rewrites/optimize.cc
    src/sources/generator.cc
    src/sources/indexed.cc
    src/sources/range.cc
    src/sources/table_source.cc
    src/sources/tensor_slices.cc
    src/stages/batch.cc
    src/stages/global_shuffle.cc
    src/stages/map.cc
    src/stages/map_cursors.cc
    src/stages/prefetch.cc
    src/stages/repeat.cc
    src/stages/shard.cc
    src/stages/shuffle.cc
    src/stages/shuffle_window.cc
    src/stages/skip.cc
    src/stages/take.cc
    src/stages/unbatch.cc
    src/tables/batch_table.cc
    src/tables/block.cc
    src/tables/failed_table.cc
    src/tables/layout.cc
    src/tables/memory_table.cc
    src/tables/picker.cc
    src/tables/scratch.cc
    src/tensor.cc
  PUBLIC mirrorfeed_kernels absl::inlined_vector
  PRIVATE
    absl::cleanup absl::flat_hash_map LibArchive::LibArchive TBB::tbb
    Threads::Threads ZLIB::ZLIB)

if(MIRRORFEED_SANITIZE MATCHES thread)
  target_sources(mirrorfeed_runtime PRIVATE src/executor/workers_threads.cc)
else()
  target_sources(mirrorfeed_runtime PRIVATE src/executor/workers_tbb.cc)
endif()
