set(sources
  array_parsers.cc checks.cc media_parsers.cc parsers.cc record_parsers.cc restore.cc)
if(MIRRORFEED_SANITIZE MATCHES fuzzer)
  set(program fuzzer)
  mirrorfeed_program(fuzzer
    SOURCES fuzzer.cc ${sources}
    LIBRARIES mirrorfeed::mirrorfeed ZLIB::ZLIB)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  mirrorfeed_test_options(fuzzer)
else()
  set(program parsers_test)
  mirrorfeed_test(parsers_test SOURCES parsers_test.cc ${sources} LIBRARIES ZLIB::ZLIB)
endif()

# scripts/test installs the libraries of all these.
set(modules arrow codecs gif json sndfile tiff webp)
list(TRANSFORM modules PREPEND mirrorfeed_)
foreach(module IN LISTS modules)
  if(NOT TARGET ${module})
    message(STATUS "There is no ${module}, so no parser of a module is fuzzed")
    return()
  endif()
endforeach()
add_dependencies(${program} ${modules})
target_compile_definitions(${program} PRIVATE MIRRORFEED_HAS_MODULES)
