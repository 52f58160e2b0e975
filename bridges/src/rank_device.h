// Keeps the ranks of the C API from all landing on one GPU.

#ifndef MIRRORFEED_BRIDGES_RANK_DEVICE_H_
#define MIRRORFEED_BRIDGES_RANK_DEVICE_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "devices/interface/cuda_api.h"

namespace mirrorfeed::internal {

// For one of several ranks that are given by number. Refuses `devices`, as in
// StrategyOptions, if they are several GPUs and nothing picks this rank's.
absl::Status CheckRankHasDevice(const std::vector<std::string>& devices,
                                const std::shared_ptr<CudaApi>& cuda);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BRIDGES_RANK_DEVICE_H_
