#ifndef MIRRORFEED_STRATEGY_SRC_DEVICES_CUDA_DEVICE_H_
#define MIRRORFEED_STRATEGY_SRC_DEVICES_CUDA_DEVICE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "strategy/src/devices/cuda_api.h"
#include "strategy/src/devices/device.h"

namespace mirrorfeed::internal {

// The CUDA back end. Making one creates no context, and each call leaves the
// thread's current context as it found it.
absl::StatusOr<DevicePtr> MakeCudaDevice(std::shared_ptr<CudaApi> cuda,
                                         int ordinal);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_DEVICES_CUDA_DEVICE_H_
