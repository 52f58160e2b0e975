add_library(mirrorfeed_test_listing STATIC listing.cc values.cc)
mirrorfeed_configure(mirrorfeed_test_listing)
mirrorfeed_test_options(mirrorfeed_test_listing)
target_link_libraries(mirrorfeed_test_listing
  PUBLIC mirrorfeed::mirrorfeed GTest::gtest)

mirrorfeed_test(runtime_test
  SOURCES
    array_files_test.cc
    blend_tree_test.cc
    block_shuffle_test.cc
    chunk_cache_test.cc
    cursor_test.cc
    dataset_test.cc
    decompression_test.cc
    differential_test.cc
    executor_test.cc
    field_functions_test.cc
    fill_test.cc
    indexes_test.cc
    io_test.cc
    model.cc
    order_test.cc
    overlap_test.cc
    random_functions.cc
    random_maps.cc
    random_pipeline.cc
    random_streams.cc
    random_tokens.cc
    random_zarr.cc
    record_files_test.cc
    resume_test.cc
    rewrites_test.cc
    split_test.cc
    state_test.cc
    stream_model.cc
    streams_test.cc
    token_model.cc
    users_code_test.cc
    views_test.cc
    weighted_sample_test.cc
    writers_test.cc
  LIBRARIES mirrorfeed_test_listing PkgConfig::mirrorfeed_zstd TBB::tbb ZLIB::ZLIB)
target_include_directories(runtime_test SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(runtime_test PRIVATE ZLIB_CONST)

# For compressed chunks. The sanitizers' builds make only the test program.
target_compile_definitions(runtime_test PRIVATE
  MIRRORFEED_HAS_CODECS=$<TARGET_EXISTS:mirrorfeed_codecs>)
if(TARGET mirrorfeed_codecs)
  add_dependencies(runtime_test mirrorfeed_codecs)
endif()

# Arrow writes the tables. Its own code is not instrumented, so ThreadSanitizer cannot
# see how it synchronises.
if(TARGET mirrorfeed_arrow AND TARGET mirrorfeed_json AND NOT MIRRORFEED_SANITIZE MATCHES thread)
  get_target_property(arrow_libraries mirrorfeed_arrow LINK_LIBRARIES)
  target_sources(runtime_test PRIVATE random_tables.cc)
  set_source_files_properties(random_tables.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_compile_definitions(runtime_test PRIVATE MIRRORFEED_HAS_TABLES)
  target_include_directories(runtime_test SYSTEM PRIVATE ${MIRRORFEED_ARROW_PREFIX}/include)
  # Under a sanitizer, a module cannot keep to its own simdjson, so that must come before
  # the one in Arrow.
  if(MIRRORFEED_SANITIZE)
    find_package(simdjson REQUIRED)
    target_link_libraries(runtime_test PRIVATE -Wl,--no-as-needed simdjson::simdjson)
  endif()
  target_link_libraries(runtime_test PRIVATE ${arrow_libraries})
  add_dependencies(runtime_test mirrorfeed_arrow mirrorfeed_json)
endif()
