mirrorfeed_library(formats
  SOURCES
    src/common/archive.cc
    ../io/src/byte_stream.cc
    src/common/chunk_reader.cc
    src/common/indexed_records.cc
    src/common/list_files.cc
    src/common/mapped_files.cc
    src/common/read_ahead.cc
    src/common/record_index.cc
    src/common/record_source.cc
    src/common/record_table.cc
    src/signature.cc
    src/common/stored_array.cc
    src/fixed_length/fixed_length.cc
    src/idx/idx.cc
    src/npy/decode_npy.cc
    src/npy/npy.cc
    src/npy/npy_files.cc
    src/npy/npy_strings.cc
    src/npy/npz.cc
    src/raw/raw.cc
    src/raw/raw_records.cc
    src/tar/tar.cc
    src/tar/tar_members.cc
    src/text/lines.cc
    src/tfrecord/example.cc
    src/tfrecord/example_stencil.cc
    src/tfrecord/parse_example.cc
    src/tfrecord/tfrecord.cc
    src/tokens/llmc.cc
    src/tokens/token_windows.cc
  PUBLIC mirrorfeed_runtime
  PRIVATE
    absl::cleanup LibArchive::LibArchive PkgConfig::mirrorfeed_isal ZLIB::ZLIB)
target_include_directories(mirrorfeed_formats SYSTEM PRIVATE
  ${PROTOZERO_INCLUDE_DIR})
