#ifndef MIRRORFEED_DEVICES_CUDA_DEVICE_H_
#define MIRRORFEED_DEVICES_CUDA_DEVICE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "devices/interface/cuda_api.h"
#include "devices/interface/device.h"

namespace mirrorfeed::internal {

// The CUDA back end. Making one creates no context, and each call leaves the
// thread's current context as it found it.
absl::StatusOr<DevicePtr> MakeCudaDevice(std::shared_ptr<CudaApi> cuda,
                                         int ordinal);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_CUDA_DEVICE_H_
