// A trainer's own kernels, streams and graphs on a real GPU.

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdint>
#include <cuda/std/chrono>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "mirrorfeed/strategy.h"
#include "tests/strategy/require_gpu.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

constexpr int64_t kSteps = 200;
constexpr int64_t kBatch = 4096;

using Sum = unsigned long long;  // What atomicAdd takes.

__global__ void Stall(int milliseconds) {
  using Clock = cuda::std::chrono::system_clock;
  const auto end = Clock::now() + cuda::std::chrono::milliseconds(milliseconds);
  while (Clock::now() < end) {
  }
}

__global__ void AddUp(const int64_t* values, int64_t count, Sum* sum) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) {
    atomicAdd(sum, static_cast<Sum>(values[i]));
  }
}

// Every row of batch k holds k.
Dataset NumberedBatches() {
  std::vector<int64_t> values(kSteps * kBatch);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i / kBatch;
  return FromTensorSlices({{"k", Tensor::Own(values, {kSteps * kBatch})}})
      .Batch(kBatch);
}

template <typename T>
auto DeviceZeros(int64_t count) {
  T* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, count * sizeof(T)), cudaSuccess);
  EXPECT_EQ(cudaMemset(memory, 0, count * sizeof(T)), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  return std::unique_ptr<T[], decltype(&cudaFree)>(memory, cudaFree);
}

std::vector<Sum> ToHost(const Sum* sums, int64_t count) {
  std::vector<Sum> copy(count);
  EXPECT_EQ(cudaMemcpy(copy.data(), sums, count * sizeof(Sum),
                       cudaMemcpyDeviceToHost),
            cudaSuccess);
  return copy;
}

class Gpu : public testing::TestWithParam<Path> {
 protected:
  void SetUp() override { RequireGpu(); }

  // The smallest ring that overlaps, so that buffers are reused at once.
  static Feed Distribute(const MirroredStrategy& strategy) {
    return strategy
        .Distribute(NumberedBatches(),
                    {.path = GetParam(), .slots = 2, .steps_per_slot = 1})
        .value();
  }

  static void ExpectRightSumsBehindSlowKernels(const StrategyOptions& options,
                                               int milliseconds) {
    ASSERT_OK_AND_ASSIGN(const auto strategy,
                         MirroredStrategy::Create(options));
    const auto sums = DeviceZeros<Sum>(kSteps);
    Feed feed = Distribute(strategy);
    for (const Step& step : feed) {
      ASSERT_OK(strategy.Run(step, [&](Replica& replica) {
        Stall<<<1, 1, 0, replica.stream()>>>(milliseconds);
        AddUp<<<1, 256, 0, replica.stream()>>>(
            replica["k"].data<int64_t>(), replica.rows(), &sums[step.index()]);
      }));
    }
    ASSERT_OK(strategy.Synchronize());
    const std::vector<Sum> seen = ToHost(sums.get(), kSteps);
    for (int64_t k = 0; k < kSteps; ++k) ASSERT_EQ(seen[k], k * kBatch);
  }
};

INSTANTIATE_TEST_SUITE_P(, Gpu, testing::Values(Path::kStaged, Path::kResident),
                         [](const testing::TestParamInfo<Path>& path) {
                           return path.index == 0 ? "Staged" : "Resident";
                         });

TEST_P(Gpu, KernelsFindTheirStepLongAfterItWasDropped) {
  ExpectRightSumsBehindSlowKernels({.replicas = 3, .devices = {"cuda:0"}}, 50);
}

TEST_P(Gpu, TheTrainerMayBringItsOwnStreamsAndTheDefaultOne) {
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
            cudaSuccess);
  ExpectRightSumsBehindSlowKernels(
      {.devices = {"cuda:0"}, .streams = {stream, nullptr}}, 1);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_P(Gpu, AGraphCanBeCapturedInMidEpochAndFedByCopyTo) {
  ASSERT_OK_AND_ASSIGN(const auto strategy,
                       MirroredStrategy::Create({.devices = {"cuda:0"}}));
  const cudaStream_t stream = strategy.stream(0);
  const auto input = DeviceZeros<int64_t>(kBatch);
  const auto sum = DeviceZeros<Sum>(1);
  Feed feed = Distribute(strategy);
  for (const Step& step : feed) {
    ASSERT_OK(step.replica(0).CopyTo("k", input.get(), kBatch * 8));
    // Anew in each step, so that some capture meets the feed's thread at work.
    cudaGraph_t graph = nullptr;
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal),
              cudaSuccess);
    AddUp<<<1, 256, 0, stream>>>(input.get(), kBatch, sum.get());
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    cudaGraphExec_t runnable = nullptr;
    ASSERT_EQ(cudaGraphInstantiate(&runnable, graph), cudaSuccess);
    ASSERT_EQ(cudaGraphLaunch(runnable, stream), cudaSuccess);
    cudaGraphExecDestroy(runnable);
    cudaGraphDestroy(graph);
  }
  ASSERT_OK(feed.status());
  ASSERT_OK(strategy.Synchronize());
  EXPECT_EQ(ToHost(sum.get(), 1)[0], kBatch * kSteps * (kSteps - 1) / 2);
}

TEST_P(Gpu, AThreadWithNoContextIsLeftWithNone) {
  const auto get_context = reinterpret_cast<int (*)(void**)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"));
  std::jthread([&] {
    ASSERT_OK_AND_ASSIGN(const auto strategy, MirroredStrategy::Create());
    Feed feed = Distribute(strategy);
    for (const Step& step : feed) EXPECT_EQ(step.global_rows(), kBatch);
    EXPECT_OK(strategy.Synchronize());
    void* context = &context;
    EXPECT_EQ(get_context(&context), 0);
    EXPECT_EQ(context, nullptr);
  }).join();
}

}  // namespace
}  // namespace mirrorfeed::test
