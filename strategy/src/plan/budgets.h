#ifndef MIRRORFEED_STRATEGY_PLAN_BUDGETS_H_
#define MIRRORFEED_STRATEGY_PLAN_BUDGETS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/memory_pool.h"
#include "devices/interface/device_allocator.h"
#include "mirrorfeed/feed.h"
#include "strategy/src/strategy_state.h"

namespace mirrorfeed::internal {

// A feed's limits, with the defaults worked out.
struct Budgets {
  static absl::StatusOr<Budgets> For(const FeedOptions& options,
                                     const StrategyState& strategy);

  // The least that is left in any.
  int64_t room() const;

  DeviceAllocator AllocatorFor(const StrategyState& strategy,
                               size_t group) const {
    return {*strategy.groups[group].device, memory, pinned, devices[group]};
  }

  std::shared_ptr<MemoryPool> memory;
  BudgetPtr pinned;
  // By device group.
  std::vector<BudgetPtr> devices;
  // What resident sources may take of each device's.
  int64_t resident = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_BUDGETS_H_
