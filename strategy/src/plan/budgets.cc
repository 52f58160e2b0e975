#include "strategy/src/plan/budgets.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "devices/interface/machine.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<Budgets> Budgets::For(const FeedOptions& options,
                                     const StrategyState& strategy) {
  const auto make = [](const std::string& name, int64_t given,
                       int64_t automatic) {
    return std::make_shared<Budget>(
        given == kAuto ? "the default " + name : name,
        given == kAuto ? automatic : given);
  };
  Budgets budgets = {
      std::make_shared<MemoryPool>(make("memory_budget", options.memory_budget,
                                        strategy.share_of_memory / 4 * 3)),
      make("pinned_budget", options.pinned_budget, kUnbounded)};
  const bool is_forced = options.path == Path::kResident;
  int64_t least_free = kUnbounded;
  for (const StrategyState::DeviceGroup& group : strategy.groups) {
    MF_ASSIGN_OR_RETURN(const int64_t free, group.device->FreeMemory());
    least_free = std::min(least_free, free);
    // Most of a device is the trainer's. The host's memory has a budget
    // already.
    const int64_t wanted =
        SaturatingAdd(free / 2, std::max<int64_t>(options.resident_budget, 0));
    budgets.devices.push_back(
        make("device_budget", options.device_budget,
             is_forced || group.device->is_host() ? kUnbounded : wanted));
  }
  budgets.resident = options.resident_budget != kAuto ? options.resident_budget
                                                      : least_free / 10;
  // The steps need some of it.
  if (options.device_budget != kAuto)
    budgets.resident = std::min(budgets.resident, options.device_budget / 2);
  if (is_forced) budgets.resident = kUnbounded;
  return budgets;
}

int64_t Budgets::room() const {
  int64_t least = std::min(memory->room(), pinned->room());
  for (const BudgetPtr& device : devices)
    least = std::min(least, device->room());
  return least;
}

}  // namespace mirrorfeed::internal
