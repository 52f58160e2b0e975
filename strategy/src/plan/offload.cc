#include "strategy/src/plan/offload.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/device_offload.h"
#include "runtime/interface/rewrites/optimize.h"
#include "strategy/src/paths/paths.h"

namespace mirrorfeed::internal {
namespace {

// The fewest rows of a full step on any device that gets some. kUnbounded if
// steps have no known size.
int64_t RowsPerDevice(const std::optional<StepShape>& largest,
                      const PhysicalPlan& plan) {
  int64_t fewest = kUnbounded;
  if (!largest) return fewest;
  for (const StrategyState::DeviceGroup& group : plan.strategy->groups) {
    int64_t rows = 0;
    // Operators run only where replicas have one core each.
    for (const int replica : group.replica_cores) {
      rows += plan.split.ShareOf(replica, largest->rows).count;
    }
    if (rows > 0) fewest = std::min(fewest, rows);
  }
  return fewest;
}

absl::Status CheckOnAllDevices(const DeviceOperatorFactory& factory,
                               const StrategyState& strategy) {
  for (const StrategyState::DeviceGroup& group : strategy.groups) {
    Device& device = *group.device;
    const absl::Status status = factory.CheckAvailable(device);
    if (!status.ok()) {
      return device.is_host() ? status : Annotate(device.info().name, status);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOffloadIsOn(const FeedOptions& options) {
  if (!IsOn(options.optimize, kDeviceOffload))
    return FailedPrecondition(kDeviceOffload, " is off");
  if (!options.whole_elements) return absl::OkStatus();
  return FailedPrecondition(
      "elements are delivered whole; give the file a strategy section, or in "
      "C++ leave whole_elements unset");
}

absl::Status OffloadField(
    size_t field, std::span<const DeviceOperatorFactory* const> available,
    PhysicalPlan& plan) {
  Route& route = plan.routes[field];
  const FieldSpec& batch = plan.tensors[field];
  if (route.traits().region != Region::kStaged || route.traits().has_tiles ||
      route.to_host || route.padding || route.is_counted ||
      !batch.shape.Row().is_known() || batch.shape.Row().value_count() == 0) {
    return absl::OkStatus();
  }
  MF_ASSIGN_OR_RETURN(
      Offloaded peeled,
      OffloadLastOps(plan.steps, batch.name, ResidentGather::kMaxOps));
  MF_ASSIGN_OR_RETURN(const std::optional<OffloadedToOperator> offloaded,
                      OffloadToOperator(peeled, batch.name, available));
  if (offloaded) {
    plan.summary.rewrites.push_back(
        Concat(kDeviceOffload, ": field '", batch.name, "' ",
               offloaded->device_operator->Describe()));
    plan.steps = offloaded->root;
    // The operator's input may be strings, and queued work may read them.
    plan.has_views = true;
    route.path = MakeOperatorPath(field, batch, offloaded->device_operator);
  } else if (!peeled.ops.empty()) {
    plan.summary.rewrites.push_back(
        Concat(kDeviceOffload, ": the last functions of field '", batch.name,
               "' run on the device, so that ", peeled.ops[0].op.from,
               " is copied, not ", batch.dtype));
    plan.steps = std::move(peeled.root);
    route.path = MakeDeviceOpsPath(field, batch, std::move(peeled.ops));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status OffloadFunctions(PhysicalPlan& plan) {
  const absl::Status is_on = CheckOffloadIsOn(plan.options);
  std::vector<const DeviceOperatorFactory*> available;
  std::map<const DeviceOperatorFactory*, absl::Status> obstacles;
  for (const DeviceOperatorFactory* factory : RequestedOperators(*plan.steps)) {
    absl::Status& obstacle = obstacles[factory];
    obstacle = CheckOnAllDevices(*factory, *plan.strategy);
    obstacle.Update(is_on);
    if (obstacle.ok()) available.push_back(factory);
  }
  for (size_t field = 0; field < plan.routes.size() && is_on.ok(); ++field) {
    MF_RETURN_IF_ERROR(OffloadField(field, available, plan));
  }
  // A function that has been offloaded no longer asks.
  for (const DeviceOperatorFactory* factory : RequestedOperators(*plan.steps)) {
    const auto request = factory->request();
    if (!request) continue;
    const absl::Status& obstacle = obstacles[factory];
    plan.summary.warnings.push_back(Concat(
        request->function_name, " asks for the GPU and runs on the CPU: ",
        obstacle.ok() ? std::string(request->requirements)
                      : std::string(obstacle.message())));
  }
  return absl::OkStatus();
}

int64_t StepsForOperators(const std::optional<StepShape>& largest,
                          const PhysicalPlan& plan) {
  int64_t steps = 1;
  for (const Route& route : plan.routes) {
    if (const auto& device_operator = route.traits().device_operator)
      steps =
          std::max(steps, CeilDivide(device_operator->preferred_batch_rows(),
                                     RowsPerDevice(largest, plan)));
  }
  return steps;
}

void WarnOfSmallOperatorBatches(const std::optional<StepShape>& largest,
                                PhysicalPlan& plan) {
  std::vector<std::string>& warnings = plan.summary.warnings;
  for (const Route& route : plan.routes) {
    const auto& device_operator = route.traits().device_operator;
    if (device_operator == nullptr) continue;
    std::optional<std::string> warning =
        device_operator->WarnOfBatchSize(SaturatingMultiply(
            RowsPerDevice(largest, plan), plan.summary.steps_per_slot));
    if (warning && std::ranges::count(warnings, *warning) == 0)
      warnings.push_back(*std::move(warning));
  }
}

}  // namespace mirrorfeed::internal
