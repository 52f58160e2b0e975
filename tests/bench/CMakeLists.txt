mirrorfeed_test(bench_test
  SOURCES suite_test.cc LIBRARIES mirrorfeed_workloads mirrorfeed_fakes)
