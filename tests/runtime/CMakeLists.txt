mirrorfeed_test(runtime_test
  SOURCES
    differential_test.cc
    model.cc
    random_maps.cc
    random_pipeline.cc
    values.cc
  LIBRARIES absl::flat_hash_map TBB::tbb ZLIB::ZLIB)
