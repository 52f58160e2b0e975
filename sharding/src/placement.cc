#include "mirrorfeed/placement.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace {

const std::string& DeviceOf(const Placement& placement) {
  return placement.assigned_device.empty() ? placement.requested_device
                                           : placement.assigned_device;
}

}  // namespace

absl::StatusOr<std::optional<OpSharding>> ParseShardingFromDevice(
    std::string_view device, int64_t cores_per_replica,
    std::optional<OpSharding> sharding) {
  MF_ASSIGN_OR_RETURN(const DeviceName name, DeviceName::Parse(device));
  if (sharding || !name.type || !name.id ||
      name.type->find("REPLICATED_CORE") == std::string::npos)
    return sharding;
  if (*name.id >= cores_per_replica) {
    return internal::InvalidArgument(
        "'", device, "' names core ", *name.id, ", but cores_per_replica is ",
        cores_per_replica, "; name a lower core, or raise that");
  }
  return OpSharding::Maximal(*name.id);
}

absl::StatusOr<std::optional<OpSharding>> ParseShardingFromDevice(
    const Placement& placement, int64_t cores_per_replica) {
  std::optional<OpSharding> sharding;
  if (placement.sharding) {
    MF_ASSIGN_OR_RETURN(sharding, OpSharding::ParseWire(*placement.sharding));
  }
  return ParseShardingFromDevice(DeviceOf(placement), cores_per_replica,
                                 std::move(sharding));
}

void CopyPlacement(const Placement& from, Placement& to) {
  to.assigned_device = DeviceOf(from);
  if (from.sharding) to.sharding = from.sharding;
}

}  // namespace mirrorfeed
