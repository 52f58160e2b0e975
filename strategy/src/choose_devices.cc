#include "strategy/interface/choose_devices.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string_view>

#include "base/interface/errors.h"
#include "devices/interface/cuda_device.h"
#include "devices/interface/host_device.h"
#include "mirrorfeed/placement.h"
#include "mirrorfeed/status_macros.h"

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
  const int driver = cuda->DriverVersion();
  if (driver == 0) return FailedPrecondition("no GPU: there is no driver");
  // Minor versions of the runtime work with any driver of their major one.
  if (driver / 1000 < cuda->RuntimeVersion() / 1000) {
    return absl::UnavailableError(Concat(
        "the GPU driver runs up to CUDA ", CudaVersionText(driver),
        ", but mirrorfeed was built with CUDA ",
        CudaVersionText(cuda->RuntimeVersion()),
        "; update the driver, build with an older toolkit, or set devices to "
        "host"));
  }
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

// The job, replica and task of a full name are not looked at.
absl::StatusOr<DeviceName> ParseDevice(const std::string& name) {
  if (name == "host") return DeviceName{.type = "CPU"};
  if (name == "cuda" || name == "auto") return DeviceName{.type = "GPU"};
  constexpr std::string_view kCuda = "cuda:";
  absl::StatusOr<DeviceName> parsed = DeviceName::Parse(
      name.starts_with(kCuda) ? "/gpu:" + name.substr(kCuda.size()) : name);
  if (parsed.ok() ? parsed->type == "GPU" || parsed->type == "CPU"
                  : name.starts_with('/'))
    return parsed;
  return InvalidArgument("unknown device '", name,
                         "'; devices must be auto, host, cuda, or a list of "
                         "GPUs such as cuda:0 and /device:GPU:1");
}

}  // namespace

absl::StatusOr<Devices> ChooseDevices(const std::vector<std::string>& names,
                                      const std::shared_ptr<CudaApi>& cuda) {
  if (names.empty()) return InvalidArgument("the list of devices is empty");
  std::vector<DeviceName> parsed;
  for (const std::string& name : names) {
    MF_ASSIGN_OR_RETURN(parsed.emplace_back(), ParseDevice(name));
  }
  if (std::ranges::all_of(
          parsed, [](const DeviceName& name) { return name.type == "CPU"; }) ||
      (names == std::vector<std::string>{"auto"} &&
       absl::IsFailedPrecondition(CountGpus(cuda).status()))) {
    return Devices{MakeHostDevice()};
  }
  if (parsed.size() == 1 && !parsed[0].id) return AllGpus(cuda);
  std::vector<int> ordinals;
  for (size_t i = 0; i < names.size(); ++i) {
    if (parsed[i].type != "GPU" || !parsed[i].id) {
      return InvalidArgument("unknown device '", names[i],
                             "' in a list of GPUs; name each by its number, or "
                             "give this one alone");
    }
    ordinals.push_back(parsed[i].id.value_or(0));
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
