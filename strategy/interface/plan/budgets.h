#ifndef MIRRORFEED_STRATEGY_PLAN_BUDGETS_H_
#define MIRRORFEED_STRATEGY_PLAN_BUDGETS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/feed_context.h"
#include "mirrorfeed/feed.h"
#include "strategy/interface/strategy_state.h"

namespace mirrorfeed::internal {

// A feed's limits, with the defaults worked out.
struct Budgets {
  static absl::StatusOr<Budgets> For(const FeedOptions& options,
                                     const StrategyState& strategy);

  const BudgetPtr& memory() const { return feed_context->memory(); }

  // The least that is left in any.
  int64_t room() const;

  std::shared_ptr<FeedContext> feed_context;
  BudgetPtr pinned;
  // By device group.
  std::vector<BudgetPtr> devices;
  // What resident sources may take of each device's.
  int64_t resident = 0;
};

// Memory that counts against those.
absl::StatusOr<Buffer> AllocatePinned(Device& device, int64_t bytes,
                                      const BudgetPtr& budget);
absl::StatusOr<Buffer> AllocateOnDevice(Device& device, int64_t bytes,
                                        const BudgetPtr& budget);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PLAN_BUDGETS_H_
