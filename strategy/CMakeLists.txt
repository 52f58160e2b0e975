mirrorfeed_library(strategy
  SOURCES
    src/cluster/channel.cc
    src/cluster/cluster.cc
    src/cluster/host_share.cc
    src/cluster/launch.cc
    src/cluster/launcher_variables.cc
    src/cluster/slurm_task.cc
    src/cluster/stop_vote.cc
    src/cluster/tf_config.cc
    src/collectives/collectives.cc
    src/collectives/host_transport.cc
    src/collectives/nccl_communicators.cc
    src/collectives/nccl_transport.cc
    src/collectives/operands.cc
    src/collectives/strategy_collectives.cc
    src/collectives/team.cc
    src/collectives/variable.cc
    src/devices/block_cache.cc
    src/devices/choose_devices.cc
    src/devices/cuda_device.cc
    src/devices/host_device.cc
    src/devices/numa.cc
    src/devices/upload.cc
    src/feed/blueprint.cc
    src/feed/bottleneck.cc
    src/feed/budgets.cc
    src/feed/describe.cc
    src/feed/device_decoder.cc
    src/feed/feed.cc
    src/feed/lockstep.cc
    src/feed/offload.cc
    src/feed/packer.cc
    src/feed/position.cc
    src/feed/position_format.cc
    src/feed/producer.cc
    src/feed/profiler.cc
    src/feed/readings.cc
    src/feed/ring.cc
    src/feed/ring_size.cc
    src/feed/routes.cc
    src/feed/second_pass.cc
    src/feed/slot.cc
    src/feed/start.cc
    src/feed/step.cc
    src/feed/tuner.cc
    src/feed/uplink.cc
    src/mirror.cc
    src/plan.cc
    src/profile.cc
    src/strategy.cc
  PUBLIC mirrorfeed_sharding absl::function_ref absl::span
  PRIVATE absl::cleanup nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB)

if(MIRRORFEED_HAS_CUDA)
  target_sources(mirrorfeed_strategy PRIVATE src/devices/cuda_runtime.cc)
  target_link_libraries(mirrorfeed_strategy PRIVATE CUDA::cudart_static)
else()
  target_sources(mirrorfeed_strategy PRIVATE src/devices/cuda_runtime_absent.cc)
endif()

# Only their headers are needed here: each is loaded when it is first used.
if(MIRRORFEED_HAS_NCCL)
  target_sources(mirrorfeed_strategy PRIVATE src/devices/nccl_library.cc)
  target_include_directories(mirrorfeed_strategy SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(mirrorfeed_strategy PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(mirrorfeed_strategy PRIVATE src/devices/nccl_library_absent.cc)
endif()

if(MIRRORFEED_HAS_NVJPEG)
  target_sources(mirrorfeed_strategy PRIVATE src/devices/nvjpeg_library.cc)
  target_include_directories(mirrorfeed_strategy SYSTEM PRIVATE ${NVJPEG_INCLUDE_DIR})
  target_link_libraries(mirrorfeed_strategy PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(mirrorfeed_strategy PRIVATE src/devices/nvjpeg_library_absent.cc)
endif()
if(MIRRORFEED_HAS_MPI)
  target_sources(mirrorfeed_strategy PRIVATE src/cluster/mpi.cc)
  target_link_libraries(mirrorfeed_strategy PRIVATE MPI::MPI_CXX)
else()
  target_sources(mirrorfeed_strategy PRIVATE src/cluster/mpi_absent.cc)
endif()
