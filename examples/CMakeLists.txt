mirrorfeed_program(trainer SOURCES trainer.cc LIBRARIES mirrorfeed::mirrorfeed)
mirrorfeed_program(fashion_mnist
  SOURCES fashion_mnist.cc LIBRARIES mirrorfeed::mirrorfeed)
if(MIRRORFEED_HAS_CUDA)
  mirrorfeed_program(cuda_trainer
    SOURCES cuda_trainer.cu LIBRARIES mirrorfeed::mirrorfeed)
endif()
