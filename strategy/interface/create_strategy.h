// Making a strategy on given devices, which may be fakes.

#ifndef MIRRORFEED_STRATEGY_CREATE_STRATEGY_H_
#define MIRRORFEED_STRATEGY_CREATE_STRATEGY_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "devices/interface/device.h"
#include "mirrorfeed/strategy.h"
#include "strategy/interface/cluster/launch.h"

namespace mirrorfeed::internal {

struct StrategyState;

// The replicas' cores take `devices` in turn, which are those that `options`
// names. Without a `launch`, it is found from the environment.
absl::StatusOr<std::shared_ptr<StrategyState>> CreateStrategyState(
    const StrategyOptions& options, const std::vector<DevicePtr>& devices);
absl::StatusOr<std::shared_ptr<StrategyState>> CreateStrategyState(
    const StrategyOptions& options, std::vector<DevicePtr> devices,
    Launch launch);

absl::StatusOr<MirroredStrategy> CreateStrategy(const StrategyOptions& options,
                                                std::vector<DevicePtr> devices,
                                                Launch launch);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CREATE_STRATEGY_H_
