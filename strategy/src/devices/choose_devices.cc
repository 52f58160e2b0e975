#include "strategy/src/devices/choose_devices.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/src/errors.h"
#include "strategy/src/devices/cuda_device.h"
#include "strategy/src/devices/host_device.h"

namespace mirrorfeed::internal {
namespace {

using Devices = std::vector<DevicePtr>;

absl::StatusOr<int> CountGpus(const std::shared_ptr<CudaApi>& cuda) {
  if (cuda == nullptr) {
    return FailedPrecondition("no GPU: this build has no CUDA back end");
  }
  absl::StatusOr<int> count = cuda->GetDeviceCount();
  // Any other error is that of a machine whose GPUs are out of order.
  if (count.ok() ? *count > 0 : !absl::IsNotFound(count.status())) return count;
  return FailedPrecondition(
      "no GPU: ", count.ok() ? "CUDA sees none" : count.status().message());
}

absl::StatusOr<Devices> AllGpus(const std::shared_ptr<CudaApi>& cuda) {
  MF_ASSIGN_OR_RETURN(const int count, CountGpus(cuda));
  Devices gpus(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    MF_ASSIGN_OR_RETURN(gpus[ordinal], MakeCudaDevice(cuda, ordinal));
  }
  return gpus;
}

absl::StatusOr<int> ParseGpuName(const std::string& name) {
  for (const std::string_view prefix :
       {"cuda:", "/device:GPU:", "/gpu:", "/GPU:"}) {
    if (!name.starts_with(prefix)) continue;
    const std::string number = name.substr(prefix.size());
    if (int ordinal = 0; std::ranges::all_of(number, absl::ascii_isdigit) &&
                         absl::SimpleAtoi(number, &ordinal)) {
      return ordinal;
    }
  }
  return InvalidArgument("unknown device '", name,
                         "'; devices must be auto, host, cuda, or a list of "
                         "GPUs such as cuda:0 and /device:GPU:1");
}

}  // namespace

absl::StatusOr<Devices> ChooseDevices(const std::vector<std::string>& names,
                                      const std::shared_ptr<CudaApi>& cuda) {
  if (names.empty()) return InvalidArgument("the list of devices is empty");
  if (names.size() == 1) {
    if (names[0] == "host" ||
        (names[0] == "auto" &&
         absl::IsFailedPrecondition(CountGpus(cuda).status()))) {
      return Devices{MakeHostDevice()};
    }
    if (names[0] == "cuda" || names[0] == "auto") return AllGpus(cuda);
  }
  std::vector<int> ordinals;
  for (const std::string& name : names) {
    MF_ASSIGN_OR_RETURN(ordinals.emplace_back(), ParseGpuName(name));
  }
  MF_ASSIGN_OR_RETURN(const Devices gpus, AllGpus(cuda));
  Devices chosen;
  for (const int ordinal : ordinals) {
    if (ordinal >= std::ssize(gpus)) {
      return FailedPrecondition("there is no cuda:", ordinal,
                                "; the visible GPUs are 0 to ",
                                gpus.size() - 1);
    }
    chosen.push_back(gpus[ordinal]);
  }
  return chosen;
}

}  // namespace mirrorfeed::internal
