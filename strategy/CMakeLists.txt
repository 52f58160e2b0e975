mirrorfeed_library(strategy
  SOURCES
    src/checkpoint/position.cc
    src/checkpoint/position_format.cc
    src/choose_devices.cc
    src/cluster/channel.cc
    src/cluster/cluster.cc
    src/cluster/host_share.cc
    src/cluster/launch.cc
    src/cluster/launcher_variables.cc
    src/cluster/mailbox_communicator.cc
    src/cluster/slurm_task.cc
    src/cluster/stop_vote.cc
    src/cluster/tf_config.cc
    src/collectives/collective_group.cc
    src/collectives/collectives.cc
    src/collectives/host_transport.cc
    src/collectives/nccl_communicators.cc
    src/collectives/nccl_transport.cc
    src/collectives/operands.cc
    src/collectives/strategy_collectives.cc
    src/collectives/variable.cc
    src/create_strategy.cc
    src/delivery/cu_seqlens.cc
    src/delivery/lockstep.cc
    src/delivery/loss_tokens.cc
    src/delivery/packer.cc
    src/delivery/producer.cc
    src/delivery/publisher.cc
    src/delivery/ring.cc
    src/delivery/second_pass.cc
    src/delivery/slot.cc
    src/delivery/slot_thread.cc
    src/delivery/step_queue.cc
    src/delivery/trainer_help.cc
    src/delivery/tuner.cc
    src/delivery/uploader.cc
    src/feed/feed.cc
    src/feed/feed_position.cc
    src/feed/replica.cc
    src/feed/resume.cc
    src/feed/start.cc
    src/feed/step.cc
    src/feed/step_tokens.cc
    src/paths/cu_seqlens_path.cc
    src/paths/device_ops_path.cc
    src/paths/direct_path.cc
    src/paths/feed_device.cc
    src/paths/gather_launch.cc
    src/paths/operator_path.cc
    src/paths/ragged_path.cc
    src/paths/replica_functions.cc
    src/paths/resident_path.cc
    src/paths/tiled_path.cc
    src/plan/budgets.cc
    src/plan/describe.cc
    src/plan/offload.cc
    src/plan/physical_plan.cc
    src/plan/print_plan.cc
    src/plan/ring_size.cc
    src/plan/routes.cc
    src/plan/sequences.cc
    src/plan/storage.cc
    src/profile/bottleneck.cc
    src/profile/counters.cc
    src/profile/print_profile.cc
    src/profile/profiler.cc
    src/strategy.cc
    src/strategy_state.cc
    src/upload.cc
  PUBLIC mirrorfeed_sharding absl::function_ref absl::span
  PRIVATE absl::cleanup nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB)

# A library of its own, so that installing MPI recompiles nothing else.
if(MIRRORFEED_HAS_MPI)
  mirrorfeed_library(mpi SOURCES src/cluster/mpi.cc
    PUBLIC mirrorfeed_devices PRIVATE absl::cleanup MPI::MPI_CXX)
else()
  mirrorfeed_library(mpi SOURCES src/cluster/mpi_absent.cc PUBLIC mirrorfeed_devices)
endif()
target_link_libraries(mirrorfeed_strategy PRIVATE mirrorfeed_mpi)
