# Of CUDA, NCCL and MPI.
add_library(mirrorfeed_fakes STATIC
  fake_cuda.cc
  fake_cuda_images.cc
  fake_cuda_work.cc
  fake_nccl.cc
  lazy_streams.cc
  thread_cluster.cc)
mirrorfeed_configure(mirrorfeed_fakes)
mirrorfeed_test_options(mirrorfeed_fakes)
target_link_libraries(mirrorfeed_fakes PUBLIC mirrorfeed::mirrorfeed GTest::gtest)

mirrorfeed_test(strategy_test
  SOURCES
    augmentations_test.cc
    budgets_test.cc
    caching_allocator_test.cc
    cluster_test.cc
    cold_files_test.cc
    collectives_test.cc
    cores_test.cc
    cuda_back_end_test.cc
    delivery_test.cc
    device_operator_test.cc
    epochs_test.cc
    fake_cuda_test.cc
    feed_fixture.cc
    host_share_test.cc
    images_test.cc
    mailbox_test.cc
    nccl_test.cc
    packed_batches_test.cc
    parallel_ranks_test.cc
    profile_test.cc
    ragged_test.cc
    resources_test.cc
    shares_by_cost_test.cc
    step_test.cc
    trainer.cc
    trainer_help_test.cc
    tuner_test.cc
  LIBRARIES mirrorfeed_fakes TBB::tbb)

if(MIRRORFEED_HAS_CUDA)
  mirrorfeed_test(gpu_test
    SOURCES gpu_test.cu launch_error_test.cu LIBRARIES CUDA::cudart_static)

  mirrorfeed_program(shared_gpu_test SOURCES launch_error_test.cu
    LIBRARIES mirrorfeed::shared CUDA::cudart_static GTest::gmock_main)
  gtest_discover_tests(shared_gpu_test DISCOVERY_MODE PRE_TEST TEST_PREFIX Shared.)
endif()
