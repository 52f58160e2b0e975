#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/src/gpu.h"

namespace mirrorfeed::bench {
namespace {

void ThrowIfError(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

using Memory = std::unique_ptr<std::byte, cudaError_t (*)(void*)>;
using Stream = std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)>;

Memory AllocateOnDevice(int64_t bytes) {
  void* memory = nullptr;
  ThrowIfError(cudaMalloc(&memory, bytes));
  return {static_cast<std::byte*>(memory), cudaFree};
}

Memory AllocatePinned(int64_t bytes) {
  void* memory = nullptr;
  ThrowIfError(cudaHostAlloc(&memory, bytes, cudaHostAllocDefault));
  return {static_cast<std::byte*>(memory), cudaFreeHost};
}

Memory Place(const HostArray& array, CopyFrom where) {
  const int64_t bytes = array.rows * array.row_bytes;
  Memory memory = where == CopyFrom::kDevice ? AllocateOnDevice(bytes)
                                             : AllocatePinned(bytes);
  ThrowIfError(cudaMemcpy(memory.get(), array.bytes, bytes, cudaMemcpyDefault));
  // A copy from pageable memory may return before it has arrived.
  ThrowIfError(cudaDeviceSynchronize());
  return memory;
}

Stream MakeStream() {
  cudaStream_t stream = nullptr;
  ThrowIfError(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return {stream, cudaStreamDestroy};
}

void ReadBack(const std::byte* rows, int64_t count, int64_t row_bytes,
              const Stream& stream, const RowsVisitor& visit) {
  std::vector<std::byte> copy(count * row_bytes);
  ThrowIfError(cudaStreamSynchronize(stream.get()));
  ThrowIfError(
      cudaMemcpy(copy.data(), rows, copy.size(), cudaMemcpyDeviceToHost));
  visit({count, copy.data(), nullptr});
}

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

class Copy final : public Contestant {
 public:
  Copy(const HostArray& array, int64_t batch, CopyFrom from)
      : array_(array),
        batch_(std::min(batch, array.rows)),
        kind_(from == CopyFrom::kDevice ? cudaMemcpyDeviceToDevice
                                        : cudaMemcpyHostToDevice),
        source_(Place(array, from)),
        ring_(AllocateOnDevice(kSlots * batch_ * array.row_bytes)) {}

  int64_t Next() override {
    const int64_t first = steps_ % steps_per_epoch() * batch_;
    step_rows_ = std::min(batch_, array_.rows - first);
    step_ = ring_.get() + steps_ % kSlots * batch_ * array_.row_bytes;
    ++steps_;
    ThrowIfError(
        cudaMemcpyAsync(step_, source_.get() + first * array_.row_bytes,
                        step_rows_ * array_.row_bytes, kind_, stream_.get()));
    if (steps_ % kCopiesPerWait == 0) Synchronize();
    return step_rows_;
  }

  void Inspect(const RowsVisitor& visit) override {
    ReadBack(step_, step_rows_, array_.row_bytes, stream_, visit);
  }
  void Synchronize() override {
    ThrowIfError(cudaStreamSynchronize(stream_.get()));
  }

  int64_t steps_per_epoch() const override {
    return CeilDivide(array_.rows, batch_);
  }
  int64_t steps_ahead() const override { return 0; }
  std::string settings() const override {
    return "cudaMemcpyAsync of " + std::to_string(batch_ * array_.row_bytes) +
           " bytes at a time, on one stream";
  }

 private:
  static constexpr int64_t kSlots = 3;
  // Enough to hide the wait, and too few to queue far beyond a round's end.
  static constexpr int64_t kCopiesPerWait = 128;

  HostArray array_;
  int64_t batch_;
  cudaMemcpyKind kind_;
  Memory source_;
  Memory ring_;
  Stream stream_ = MakeStream();
  int64_t steps_ = 0;
  std::byte* step_ = nullptr;
  int64_t step_rows_ = 0;
};

class ConstantBatch final : public Contestant {
 public:
  ConstantBatch(const HostArray& array, int64_t kernel_iterations)
      : array_(array),
        batch_(Place(array, CopyFrom::kDevice)),
        train_(MakeTrainingKernel(kernel_iterations)) {}

  int64_t Next() override { return array_.rows; }
  void Consume() override {
    train_(batch_.get(), array_.rows * array_.row_bytes, stream_.get());
  }
  void Inspect(const RowsVisitor& visit) override {
    ReadBack(batch_.get(), array_.rows, array_.row_bytes, stream_, visit);
  }
  void Synchronize() override {
    ThrowIfError(cudaStreamSynchronize(stream_.get()));
  }

  int64_t steps_per_epoch() const override { return 1; }
  int64_t steps_ahead() const override { return 0; }
  std::string settings() const override {
    return "the same kernel, on a batch that stays on the GPU";
  }

 private:
  HostArray array_;
  Memory batch_;
  TrainingKernel train_;
  Stream stream_ = MakeStream();
};

}  // namespace

void StartCuda() { ThrowIfError(cudaFree(nullptr)); }

std::string CudaVersions() {
  int runtime = 0;
  int driver = 0;
  ThrowIfError(cudaRuntimeGetVersion(&runtime));
  ThrowIfError(cudaDriverGetVersion(&driver));
  const auto text = [](int version) {
    return std::to_string(version / 1000) + "." +
           std::to_string(version % 1000 / 10);
  };
  return "runtime " + text(runtime) + ", driver " + text(driver);
}

TrainingKernel MakeTrainingKernel(int64_t iterations) {
  // Several waves of blocks, as a model's kernels have.
  constexpr int kBlocksPerProcessor = 64;
  constexpr int kBlockThreads = 256;
  // A trainer reads its loss now and then. Without that, the host would queue a
  // second of work beyond the end of a round.
  constexpr int64_t kLaunchesPerWait = 100;

  int processors = 0;
  ThrowIfError(
      cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  return [=, launches = int64_t{0}](const void* batch, int64_t bytes,
                                    cudaStream_t stream) mutable {
    Train<<<processors * kBlocksPerProcessor, kBlockThreads, 0, stream>>>(
        static_cast<const uint32_t*>(batch), bytes / 4,
        static_cast<int>(iterations));
    ThrowIfError(cudaGetLastError());
    if (++launches % kLaunchesPerWait == 0) {
      ThrowIfError(cudaStreamSynchronize(stream));
    }
  };
}

int64_t KernelIterationsPerMillisecond() {
  // The early attempts also load the kernel and bring the card's clock up.
  constexpr int kAttempts = 6;
  constexpr int kLaunches = 50;

  const Stream stream = MakeStream();
  int64_t iterations = 4096;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const TrainingKernel train = MakeTrainingKernel(iterations);
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < kLaunches; ++i) train(nullptr, 0, stream.get());
    ThrowIfError(cudaStreamSynchronize(stream.get()));
    const double milliseconds = SecondsSince(start) * 1e3 / kLaunches;
    iterations = std::llround(iterations / milliseconds) + 1;
  }
  return iterations;
}

std::unique_ptr<Contestant> MakeCopy(const HostArray& array, int64_t batch,
                                     CopyFrom from) {
  return std::make_unique<Copy>(array, batch, from);
}

std::unique_ptr<Contestant> MakeConstantBatch(const HostArray& array,
                                              int64_t kernel_iterations) {
  return std::make_unique<ConstantBatch>(array, kernel_iterations);
}

}  // namespace mirrorfeed::bench
