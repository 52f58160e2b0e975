if(MIRRORFEED_SANITIZE MATCHES fuzzer)
  set(program fuzzer)
  mirrorfeed_program(fuzzer
    SOURCES fuzzer.cc parsers.cc restore.cc
    LIBRARIES mirrorfeed::mirrorfeed ZLIB::ZLIB)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  mirrorfeed_test_options(fuzzer)
else()
  set(program parsers_test)
  mirrorfeed_test(parsers_test
    SOURCES parsers.cc parsers_test.cc restore.cc LIBRARIES ZLIB::ZLIB)
endif()

if(TARGET mirrorfeed_gif AND TARGET mirrorfeed_tiff AND TARGET mirrorfeed_webp)
  add_dependencies(${program} mirrorfeed_gif mirrorfeed_tiff mirrorfeed_webp)
  target_compile_definitions(${program} PRIVATE MIRRORFEED_HAS_IMAGE_MODULES)
endif()
