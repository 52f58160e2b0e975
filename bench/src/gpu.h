// The baselines and the consumer that need CUDA, all on the first GPU. They are
// defined only if kHasCuda.

#ifndef MIRRORFEED_BENCH_SRC_GPU_H_
#define MIRRORFEED_BENCH_SRC_GPU_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "bench/src/contestant.h"

struct CUstream_st;

namespace mirrorfeed::bench {

inline constexpr bool kHasCuda = MIRRORFEED_HAS_CUDA;

// Creates the context, which a trainer has long before its first step.
void StartCuda();
std::string CudaVersions();

// Queues a fixed amount of arithmetic that reads a batch and fills the card.
using TrainingKernel =
    std::function<void(const void* batch, int64_t bytes, CUstream_st* stream)>;
TrainingKernel MakeTrainingKernel(int64_t iterations);
// Measured once, and given to every contestant, so that all do the same work.
int64_t KernelIterationsPerMillisecond();

struct HostArray {
  const std::byte* bytes;
  int64_t rows;
  int64_t row_bytes;
};

enum class CopyFrom : uint8_t { kPinnedMemory, kDevice };

// cudaMemcpyAsync of the array in order, `batch` rows at a time.
std::unique_ptr<Contestant> MakeCopy(const HostArray& array, int64_t batch,
                                     CopyFrom from);

// The training kernel with no feed: the whole array is every step's batch.
std::unique_ptr<Contestant> MakeConstantBatch(const HostArray& array,
                                              int64_t kernel_iterations);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_SRC_GPU_H_
