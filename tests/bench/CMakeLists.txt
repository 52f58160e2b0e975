mirrorfeed_test(bench_test
  SOURCES serial_share_test.cc suite_test.cc
  LIBRARIES mirrorfeed_workloads mirrorfeed_fakes)
