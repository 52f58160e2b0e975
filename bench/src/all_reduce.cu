// Times an all-reduce through the strategy against NCCL called directly, on
// every GPU, in turns. Each call is followed by a wait, as in a training step.
//
//   all_reduce_bench [SECONDS_OF_A_ROUND]

#include <nccl.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "base/src/errors.h"
#include "base/src/units.h"
#include "mirrorfeed/mirrorfeed.h"

namespace mirrorfeed::bench {
namespace {

constexpr int kRounds = 5;

using Call = std::function<absl::Status()>;

absl::Status CheckNccl(ncclResult_t result) {
  return result == ncclSuccess
             ? absl::OkStatus()
             : absl::InternalError(ncclGetErrorString(result));
}

absl::StatusOr<double> SecondsPerCall(const Call& call,
                                      const MirroredStrategy& strategy,
                                      double least_seconds) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t calls = 1;; ++calls) {
    MF_RETURN_IF_ERROR(call());
    MF_RETURN_IF_ERROR(strategy.Synchronize());
    const std::chrono::duration<double> took =
        std::chrono::steady_clock::now() - start;
    if (took.count() >= least_seconds) return took.count() / calls;
  }
}

absl::Status CheckSum(const Call& call, const MirroredStrategy& strategy,
                      const MirroredVariable& ones) {
  MF_RETURN_IF_ERROR(call());
  MF_ASSIGN_OR_RETURN(const Tensor sums, ones.Read());
  if (std::ranges::count(sums.values<float>(), strategy.replicas()) !=
      sums.shape()[0])
    return absl::DataLossError("the sums are wrong");
  MF_RETURN_IF_ERROR(ones.CheckIdentical());
  return strategy.Synchronize();
}

absl::Status CompareAt(int64_t bytes, const MirroredStrategy& strategy,
                       const std::vector<ncclComm_t>& comms, double seconds) {
  const int64_t count = bytes / sizeof(float);
  MF_ASSIGN_OR_RETURN(
      const auto ones,
      MirroredVariable::Create(
          strategy, Tensor::Own(std::vector<float>(count, 1), {count})));
  const PerReplica& values = ones.copies();
  const Call ours = [&] {
    return strategy.AllReduce(Reduction::kSum, {values});
  };
  const Call direct = [&] {
    MF_RETURN_IF_ERROR(CheckNccl(ncclGroupStart()));
    for (int gpu = 0; gpu < strategy.replicas(); ++gpu) {
      std::byte* const data = values.tensors()[gpu].bytes();
      MF_RETURN_IF_ERROR(
          CheckNccl(ncclAllReduce(data, data, count, ncclFloat32, ncclSum,
                                  comms[gpu], strategy.stream(gpu))));
    }
    return CheckNccl(ncclGroupEnd());
  };
  MF_RETURN_IF_ERROR(CheckSum(ours, strategy, ones));
  MF_RETURN_IF_ERROR(SecondsPerCall(direct, strategy, 0).status());
  std::vector<double> ratios;
  std::vector<double> times;
  for (int round = 0; round < kRounds; ++round) {
    MF_ASSIGN_OR_RETURN(times.emplace_back(),
                        SecondsPerCall(ours, strategy, seconds));
    MF_ASSIGN_OR_RETURN(const double theirs,
                        SecondsPerCall(direct, strategy, seconds));
    ratios.push_back(theirs / times.back());
  }
  std::ranges::sort(ratios);
  std::ranges::sort(times);
  std::cout << absl::StrFormat("%10s %12.1f   %.2f (%.2f-%.2f)",
                               internal::FormatBytes(bytes),
                               times[kRounds / 2] * 1e6, ratios[kRounds / 2],
                               ratios.front(), ratios.back())
            << std::endl;
  return absl::OkStatus();
}

absl::Status Compare(double seconds) {
  MF_ASSIGN_OR_RETURN(const std::vector<DeviceInfo> gpus, ListGpus());
  std::vector<ncclComm_t> comms(gpus.size());
  MF_RETURN_IF_ERROR(
      CheckNccl(ncclCommInitAll(comms.data(), comms.size(), nullptr)));
  const absl::Cleanup destroy = [&] {
    for (ncclComm_t comm : comms) ncclCommDestroy(comm);
  };
  StrategyOptions options = {.devices = {"cuda"}};
  // Left to itself, a strategy with one GPU would not call NCCL at all.
  if (gpus.size() == 1) options.communicators = comms;
  MF_ASSIGN_OR_RETURN(const auto strategy, MirroredStrategy::Create(options));
  int version = 0;
  MF_RETURN_IF_ERROR(CheckNccl(ncclGetVersion(&version)));
  std::cout << gpus.size() << " x " << gpus[0].model << ", NCCL " << version
            << (gpus.size() == 1
                    ? "; one rank moves nothing, so this is the cost of a call"
                    : "")
            << "\n      size    us a call   rate against NCCL's\n";
  for (int64_t bytes = 1 << 10; bytes <= 256 << 20; bytes *= 8)
    MF_RETURN_IF_ERROR(CompareAt(bytes, strategy, comms, seconds));
  return absl::OkStatus();
}

}  // namespace
}  // namespace mirrorfeed::bench

int main(int argc, char** argv) {
  const absl::Status status =
      mirrorfeed::bench::Compare(argc > 1 ? std::atof(argv[1]) : 1);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
