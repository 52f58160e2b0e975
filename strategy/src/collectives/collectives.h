#ifndef MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVES_H_
#define MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVES_H_

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "strategy/src/collectives/collective_group.h"

namespace mirrorfeed::internal {

// A strategy's collective groups. Thread-safe.
class Collectives {
 public:
  // `strategy` outlives it.
  explicit Collectives(const StrategyState& strategy);

  // See StrategyOptions::communicators.
  absl::Status Adopt(std::span<ncclComm* const> communicators);

  // Calls `call(collective group, core)` for each core. Its arguments must have
  // been checked: a failure here ends the strategy, since the others would wait
  // for this one.
  absl::Status Run(absl::FunctionRef<absl::Status(CollectiveGroup&, int)> call);

 private:
  const StrategyState& strategy_;
  bool has_communicators_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<CollectiveGroup>> groups_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVES_H_
