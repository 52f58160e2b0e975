#ifndef MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVES_H_
#define MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVES_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/interface/mutex.h"
#include "strategy/src/collectives/collective_group.h"

namespace mirrorfeed::internal {

// A strategy's collective groups. Thread-safe.
class Collectives {
 public:
  // `strategy` outlives it.
  explicit Collectives(const StrategyState& strategy);

  // See StrategyOptions::communicators.
  absl::Status Adopt(std::span<ncclComm* const> communicators);

  // Calls `call(group, core)` for each core. Check its arguments first: a
  // failure here ends the strategy, since the others would wait for this one.
  absl::Status Run(absl::FunctionRef<absl::Status(CollectiveGroup&, int)> call);

 private:
  const StrategyState& strategy_;
  Mutex mutex_;
  bool has_communicators_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::unique_ptr<CollectiveGroup>> groups_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_COLLECTIVES_COLLECTIVES_H_
