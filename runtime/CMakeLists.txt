# These have no CMake packages. ISA-L gives CRC32C in hardware.
find_library(ISAL_LIBRARY isal REQUIRED)
find_path(ISAL_INCLUDE_DIR isa-l/crc.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

mirrorfeed_library(runtime
  SOURCES
    src/array.cc
    src/element.cc
    src/executor/executor.cc
    src/executor/fill.cc
    src/executor/io_threads.cc
    src/executor/machine.cc
    src/files/byte_stream.cc
    src/files/chunk_reader.cc
    src/files/compression.cc
    src/files/find_files.cc
    src/files/input_file.cc
    src/files/read_ahead.cc
    src/files/record_index.cc
    src/files/record_table.cc
    src/files/survey.cc
    src/formats/archive.cc
    src/formats/example.cc
    src/formats/file_bytes.cc
    src/formats/fixed_length.cc
    src/formats/idx.cc
    src/formats/lines.cc
    src/formats/llmc.cc
    src/formats/npy.cc
    src/formats/npz.cc
    src/formats/raw.cc
    src/formats/tar.cc
    src/formats/tar_members.cc
    src/formats/tfrecord.cc
    src/functions/any_shape.cc
    src/functions/arange.cc
    src/functions/arithmetic.cc
    src/functions/bound_map.cc
    src/functions/callable_state.cc
    src/functions/callables.cc
    src/functions/comparisons.cc
    src/functions/log1p.cc
    src/functions/map_table.cc
    src/functions/one_hot.cc
    src/functions/parse_example.cc
    src/functions/random_callable.cc
    src/functions/shapes.cc
    src/functions/stateful_random.cc
    src/functions/strings.cc
    src/functions/value_ops.cc
    src/graph/backlog_cursor.cc
    src/graph/cursor.cc
    src/graph/drawn_seeds.cc
    src/graph/evaluate.cc
    src/graph/fingerprint.cc
    src/graph/lookahead.cc
    src/graph/node.cc
    src/graph/seed.cc
    src/graph/sequencer.cc
    src/graph/state.cc
    src/rewrites/advice.cc
    src/rewrites/device_offload.cc
    src/rewrites/field_pruning.cc
    src/rewrites/inject_prefetch.cc
    src/rewrites/map_fusion.cc
    src/rewrites/map_parallelization.cc
    src/rewrites/map_vectorization.cc
    src/rewrites/noop_elimination.cc
    src/rewrites/optimize.cc
    src/sources/generator.cc
    src/sources/indexed.cc
    src/sources/indexed_records.cc
    src/sources/list_files.cc
    src/sources/mapped_files.cc
    src/sources/range.cc
    src/sources/raw_records.cc
    src/sources/records.cc
    src/sources/table_source.cc
    src/sources/tensor_slices.cc
    src/sources/token_windows.cc
    src/stages/assert_next.cc
    src/stages/batch.cc
    src/stages/batching.cc
    src/stages/bucket_by_length.cc
    src/stages/cache.cc
    src/stages/concatenate.cc
    src/stages/enumerate.cc
    src/stages/filter.cc
    src/stages/global_shuffle.cc
    src/stages/ignore_errors.cc
    src/stages/inner_pipeline.cc
    src/stages/interleave.cc
    src/stages/interleave_cursor.cc
    src/stages/key_cursor.cc
    src/stages/map.cc
    src/stages/map_cursors.cc
    src/stages/padded_batch.cc
    src/stages/padding.cc
    src/stages/prefetch.cc
    src/stages/ragged_batch.cc
    src/stages/rename.cc
    src/stages/repeat.cc
    src/stages/sample.cc
    src/stages/select.cc
    src/stages/shard.cc
    src/stages/shuffle.cc
    src/stages/shuffle_window.cc
    src/stages/skip.cc
    src/stages/take.cc
    src/stages/unbatch.cc
    src/stages/zip.cc
    src/tables/arena.cc
    src/tables/array_def.cc
    src/tables/batch_table.cc
    src/tables/block.cc
    src/tables/box.cc
    src/tables/combiner.cc
    src/tables/failed_table.cc
    src/tables/layout.cc
    src/tables/memory_table.cc
    src/tables/outlet.cc
    src/tables/padded_table.cc
    src/tables/picker.cc
    src/tables/scratch.cc
    src/tables/selected_table.cc
    src/tables/specs.cc
    src/tables/table.cc
    src/tensor.cc
  PUBLIC mirrorfeed_kernels absl::inlined_vector
  PRIVATE
    absl::cleanup absl::flat_hash_map absl::str_format ${ISAL_LIBRARY}
    LibArchive::LibArchive TBB::tbb
    Threads::Threads ZLIB::ZLIB)

target_include_directories(mirrorfeed_runtime SYSTEM PRIVATE
  ${ISAL_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
if(MIRRORFEED_SANITIZE MATCHES thread)
  target_sources(mirrorfeed_runtime PRIVATE src/executor/workers_threads.cc)
else()
  target_sources(mirrorfeed_runtime PRIVATE src/executor/workers_tbb.cc)
endif()
