// Lets an example be written once, for GPUs and for the host. Without a CUDA
// Toolkit, the examples are compiled as plain C++.

#ifndef MIRRORFEED_EXAMPLES_FOR_EACH_H_
#define MIRRORFEED_EXAMPLES_FOR_EACH_H_

#include <cstdint>

#include "mirrorfeed/mirrorfeed.h"

#ifdef __CUDACC__
#define ANY_DEVICE __host__ __device__

template <typename Body>
__global__ void ForEachKernel(int64_t count, Body body) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}
#else
#define ANY_DEVICE
#endif

// Calls `body(i)` for each i below `count`, where the replica's tensors are.
template <typename Body>
void ForEach([[maybe_unused]] const mirrorfeed::Replica& replica, int64_t count,
             Body body) {
#ifdef __CUDACC__
  if (constexpr int kThreads = 128; replica.device() >= 0 && count > 0) {
    ForEachKernel<<<(count + kThreads - 1) / kThreads, kThreads, 0,
                    replica.stream()>>>(count, body);
    return;
  }
#endif
  for (int64_t i = 0; i < count; ++i) body(i);
}

#endif  // MIRRORFEED_EXAMPLES_FOR_EACH_H_
