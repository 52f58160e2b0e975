if(MIRRORFEED_SANITIZE MATCHES fuzzer)
  mirrorfeed_program(fuzzer
    SOURCES fuzzer.cc parsers.cc restore.cc
    LIBRARIES mirrorfeed::mirrorfeed ZLIB::ZLIB)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  mirrorfeed_test_options(fuzzer)
else()
  mirrorfeed_test(parsers_test
    SOURCES parsers.cc parsers_test.cc restore.cc LIBRARIES ZLIB::ZLIB)
endif()
