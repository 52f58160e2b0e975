mirrorfeed_program(trainer SOURCES trainer.cc LIBRARIES mirrorfeed::mirrorfeed)
mirrorfeed_program(fashion_mnist
  SOURCES fashion_mnist.cc LIBRARIES mirrorfeed::mirrorfeed)
mirrorfeed_program(classifier
  SOURCES classifier/main.cu LIBRARIES mirrorfeed::mirrorfeed)
mirrorfeed_program(trajectories
  SOURCES trajectories.cu LIBRARIES mirrorfeed::mirrorfeed)

if(MIRRORFEED_HAS_CUDA)
  target_link_libraries(classifier PRIVATE CUDA::cublas)
  mirrorfeed_program(cuda_trainer
    SOURCES cuda_trainer.cu LIBRARIES mirrorfeed::mirrorfeed)
else()
  set_source_files_properties(classifier/main.cu trajectories.cu
    PROPERTIES LANGUAGE CXX)
endif()

enable_language(C)
mirrorfeed_program(token_trainer
  SOURCES token_trainer.c LIBRARIES mirrorfeed::c dlpack::dlpack m)

if(MIRRORFEED_TORCH)
  mirrorfeed_program(torch_trainer
    SOURCES torch_trainer.cc LIBRARIES mirrorfeed::torch)
endif()
