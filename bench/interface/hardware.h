// The benchmarks' one way to devices and to other ranks. Tests put fakes here.

#ifndef MIRRORFEED_BENCH_HARDWARE_H_
#define MIRRORFEED_BENCH_HARDWARE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bench/interface/training_kernel.h"
#include "devices/interface/cuda_api.h"
#include "devices/interface/device.h"
#include "mirrorfeed/strategy.h"
#include "strategy/interface/cluster/launch.h"

namespace mirrorfeed::bench {

struct Hardware {
  static Hardware Real();

  // `names` are as in StrategyOptions::devices.
  std::vector<internal::DevicePtr> Devices(
      const std::vector<std::string>& names) const;
  MirroredStrategy Strategy(const StrategyOptions& options) const;

  // Such as "runtime 13.0, driver 13.0".
  std::string Versions() const;
  // The iterations that make the training kernel take 1 ms on that device.
  int IterationsPerMillisecond(const std::string& device) const;

  // Null in a build with no CUDA.
  std::shared_ptr<internal::CudaApi> cuda;
  std::function<decltype(LaunchTrainingKernel)> train;
  std::function<absl::StatusOr<internal::Launch>(const StrategyOptions&)>
      find_launch = internal::Launch::Find;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_HARDWARE_H_
