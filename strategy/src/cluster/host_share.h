// How the workers on one host divide its GPUs, CPUs and memory.

#ifndef MIRRORFEED_STRATEGY_CLUSTER_HOST_SHARE_H_
#define MIRRORFEED_STRATEGY_CLUSTER_HOST_SHARE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "devices/interface/device.h"
#include "devices/interface/machine.h"
#include "strategy/interface/cluster/launcher_variables.h"
#include "strategy/src/cluster/cluster.h"

namespace mirrorfeed::internal {

struct HostShare {
  // `devices` are those that this worker sees. All workers call the first.
  static absl::StatusOr<HostShare> Ask(Channel& channel,
                                       const std::vector<DevicePtr>& devices);
  static HostShare Infer(const LocalRank& local,
                         const std::vector<DevicePtr>& devices);

  std::vector<DevicePtr> OwnPartOf(const std::vector<DevicePtr>& devices) const;

  // Among the workers that see the same devices.
  Worker among_devices;
  HostSharing sharing;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_HOST_SHARE_H_
