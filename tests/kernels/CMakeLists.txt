mirrorfeed_test(kernels_test SOURCES rows_test.cc value_op_test.cc)
