mirrorfeed_test(bench_test
  SOURCES recipe_tally_test.cc serial_share_test.cc suite_test.cc
  LIBRARIES mirrorfeed_workloads mirrorfeed_fakes)
