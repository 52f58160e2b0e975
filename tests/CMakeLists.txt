find_package(GTest REQUIRED)
include(GoogleTest)

# Tests are long, and are edited often.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

set(thread_sanitizer_options
  TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp)
set(environment_for_scripts ${thread_sanitizer_options}
  MIRRORFEED_BIN=${PROJECT_BINARY_DIR}/bin MIRRORFEED_SANITIZE=${MIRRORFEED_SANITIZE})
# These only catch a hang.
set(seconds_for_a_case 600)
set(seconds_for_a_script 900)
if(MIRRORFEED_SANITIZE)
  set(seconds_for_a_case 3600)
  set(seconds_for_a_script 3600)
endif()

# Tests spend their time in the library, so their own code is built for a quick
# compile.
function(mirrorfeed_test_options target)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_compile_definitions(${target} PRIVATE
    MIRRORFEED_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/conformance/data"
    MIRRORFEED_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
endfunction()

# One program, each of whose cases is a CTest test.
function(mirrorfeed_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  mirrorfeed_program(${name}
    SOURCES ${arg_SOURCES}
    LIBRARIES ${arg_LIBRARIES} mirrorfeed::mirrorfeed GTest::gmock_main)
  mirrorfeed_test_options(${name})
  gtest_discover_tests(${name}
    DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES
    TIMEOUT ${seconds_for_a_case} ENVIRONMENT ${thread_sanitizer_options})
endfunction()

add_subdirectory(kernels)
add_subdirectory(runtime)
add_subdirectory(sharding)
add_subdirectory(strategy)
add_subdirectory(config)
add_subdirectory(faults)
add_subdirectory(fuzz)
if(MIRRORFEED_PROGRAMS)
  add_subdirectory(bench)
  add_subdirectory(cli)
  add_subdirectory(formats)
  add_subdirectory(packaging)
  add_subdirectory(remote)
endif()
add_subdirectory(bridges)
