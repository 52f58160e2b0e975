#ifndef MIRRORFEED_BENCH_TRAINING_KERNEL_H_
#define MIRRORFEED_BENCH_TRAINING_KERNEL_H_

#include <cstdint>

struct CUstream_st;

namespace mirrorfeed::bench {

// Queues arithmetic that reads a batch and fills the current GPU, in place of
// a model. Defined only in builds with CUDA.
void LaunchTrainingKernel(const void* batch, int64_t bytes, int iterations,
                          CUstream_st* stream);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_TRAINING_KERNEL_H_
