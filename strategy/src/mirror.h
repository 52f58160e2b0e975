#ifndef MIRRORFEED_STRATEGY_SRC_MIRROR_H_
#define MIRRORFEED_STRATEGY_SRC_MIRROR_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/strategy.h"
#include "runtime/src/executor/executor.h"
#include "sharding/src/auto_shard.h"
#include "strategy/src/devices/device.h"

namespace mirrorfeed::internal {

// What a MirroredStrategy shares with its feeds and their steps.
struct Mirror {
  // A device and the members on it, whose tensors travel in one copy.
  struct Lane {
    DevicePtr device;
    std::vector<int> members;
  };
  // One core of one replica.
  struct Member {
    size_t lane;
    std::unique_ptr<Stream> stream;
  };

  // The members take `devices` in turn; `options.devices` is not read.
  static absl::StatusOr<std::shared_ptr<Mirror>> Create(
      const StrategyOptions& options, const std::vector<DevicePtr>& devices);

  int replicas() const { return static_cast<int>(members.size()) / cores; }
  int MemberOf(int replica, int core) const { return replica * cores + core; }
  Device& DeviceOf(int member) const {
    return *lanes[members[member].lane].device;
  }

  int cores = 1;  // Of each replica.
  Worker worker;
  std::vector<Lane> lanes;
  std::vector<Member> members;
  std::unique_ptr<Executor> executor;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_MIRROR_H_
