#include <cuda_runtime.h>

#include <stdexcept>

#include "bench/interface/training_kernel.h"

namespace mirrorfeed::bench {
namespace {

__device__ float never_read;

// It counts work and not time, so that whatever a feed takes from the card
// makes it slower.
__global__ void Train(const uint32_t* batch, int64_t words, int iterations) {
  const int64_t threads = int64_t{gridDim.x} * blockDim.x;
  uint32_t bits = threadIdx.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < words;
       i += threads) {
    bits ^= batch[i];
  }
  auto value = static_cast<float>(bits);
  for (int i = 0; i < iterations; ++i) value = fmaf(value, 0.999F, 0.5F);
  if (value < 0) never_read = value;
}

}  // namespace

void LaunchTrainingKernel(const void* batch, int64_t bytes, int iterations,
                          CUstream_st* stream) {
  // Several waves of blocks on any card, as a model's kernels have.
  constexpr int kBlocks = 8192;
  constexpr int kBlockThreads = 256;
  Train<<<kBlocks, kBlockThreads, 0, stream>>>(
      static_cast<const uint32_t*>(batch), bytes / 4, iterations);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess)
    throw std::runtime_error(cudaGetErrorString(error));
}

}  // namespace mirrorfeed::bench
