#ifndef MIRRORFEED_STRATEGY_CHOOSE_DEVICES_H_
#define MIRRORFEED_STRATEGY_CHOOSE_DEVICES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "devices/interface/cuda_api.h"
#include "devices/interface/device.h"

namespace mirrorfeed::internal {

// The devices that StrategyOptions::devices names; at least one. A GPU that is
// named twice is the same object twice. `cuda` may be null.
absl::StatusOr<std::vector<DevicePtr>> ChooseDevices(
    const std::vector<std::string>& names,
    const std::shared_ptr<CudaApi>& cuda);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CHOOSE_DEVICES_H_
