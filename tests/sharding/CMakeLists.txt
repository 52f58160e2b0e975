find_package(nlohmann_json REQUIRED)

mirrorfeed_test(sharding_test
  SOURCES
    auto_shard_test.cc
    op_sharding_test.cc
    placement_test.cc
    worker_index_test.cc
  LIBRARIES mirrorfeed_test_listing nlohmann_json::nlohmann_json)
