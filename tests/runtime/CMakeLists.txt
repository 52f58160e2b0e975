mirrorfeed_test(runtime_test
  SOURCES
    array_files_test.cc
    dataset_test.cc
    differential_test.cc
    executor_test.cc
    model.cc
    order_test.cc
    random_maps.cc
    random_pipeline.cc
    random_streams.cc
    stream_model.cc
    users_code_test.cc
    values.cc
  LIBRARIES TBB::tbb ZLIB::ZLIB)
