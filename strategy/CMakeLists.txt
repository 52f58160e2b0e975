mirrorfeed_library(strategy
  SOURCES
    src/devices/choose_devices.cc
    src/devices/cuda_device.cc
    src/devices/host_device.cc
    src/devices/numa.cc
    src/feed/blueprint.cc
    src/feed/describe.cc
    src/feed/feed.cc
    src/feed/packer.cc
    src/feed/producer.cc
    src/feed/ring.cc
    src/feed/routes.cc
    src/feed/second_pass.cc
    src/feed/slot.cc
    src/feed/step.cc
    src/feed/uplink.cc
    src/mirror.cc
    src/plan.cc
    src/strategy.cc
  PUBLIC mirrorfeed_sharding absl::function_ref
  PRIVATE absl::cleanup Threads::Threads)

if(MIRRORFEED_HAS_CUDA)
  target_sources(mirrorfeed_strategy PRIVATE src/devices/cuda_runtime.cc)
  target_link_libraries(mirrorfeed_strategy PRIVATE CUDA::cudart_static)
else()
  target_sources(mirrorfeed_strategy PRIVATE src/devices/cuda_runtime_absent.cc)
endif()
