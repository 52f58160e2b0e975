mirrorfeed_test(strategy_test
  SOURCES
    cores_test.cc
    cuda_back_end_test.cc
    delivery_test.cc
    epochs_test.cc
    fake_cuda.cc
    fake_cuda_test.cc
    fake_cuda_work.cc
    feed_fixture.cc
    late_streams.cc
    ragged_test.cc
    resources_test.cc
    step_test.cc
    trainer.cc
  LIBRARIES TBB::tbb)

if(MIRRORFEED_HAS_CUDA)
  mirrorfeed_test(gpu_test SOURCES gpu_test.cu LIBRARIES CUDA::cudart_static)
endif()
