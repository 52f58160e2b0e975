#ifndef MIRRORFEED_STRATEGY_SRC_MIRROR_H_
#define MIRRORFEED_STRATEGY_SRC_MIRROR_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/strategy.h"
#include "runtime/src/executor/executor.h"
#include "strategy/src/devices/device.h"

namespace mirrorfeed::internal {

// What a MirroredStrategy shares with its feeds and their steps.
struct Mirror {
  // A device and the replicas on it, whose shares travel in one copy.
  struct Lane {
    DevicePtr device;
    std::vector<int> replicas;
  };
  struct Member {
    size_t lane;
    std::unique_ptr<Stream> stream;
  };

  // The replicas take `devices` in turn; `options.devices` is not read.
  static absl::StatusOr<std::shared_ptr<Mirror>> Create(
      const StrategyOptions& options, const std::vector<DevicePtr>& devices);

  Device& DeviceOf(int replica) const {
    return *lanes[replicas[replica].lane].device;
  }

  std::vector<Lane> lanes;
  std::vector<Member> replicas;
  std::unique_ptr<Executor> executor;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_MIRROR_H_
