# This program has the fake CUDA, and the suite for every back end.
target_sources(strategy_test PRIVATE rank_device_test.cc to_dlpack_test.cc)
target_link_libraries(strategy_test PRIVATE dlpack::dlpack)

mirrorfeed_test(bridges_test
  SOURCES c_api_test.cc from_dlpack_test.cc LIBRARIES dlpack::dlpack)

if(MIRRORFEED_TORCH)
  mirrorfeed_test(torch_test SOURCES torch_test.cc LIBRARIES mirrorfeed::torch)
endif()
if(MIRRORFEED_PROGRAMS)
  find_package(Python3 3.11 REQUIRED)
  mirrorfeed_program_test(Bridges.Examples examples_test.py)
endif()
