#ifndef MIRRORFEED_STRATEGY_SRC_COLLECTIVES_COLLECTIVES_H_
#define MIRRORFEED_STRATEGY_SRC_COLLECTIVES_COLLECTIVES_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "strategy/src/collectives/team.h"

namespace mirrorfeed::internal {

// A strategy's teams. Thread-safe.
class Collectives {
 public:
  // `mirror` outlives it.
  explicit Collectives(const Mirror& mirror);

  // See StrategyOptions::communicators.
  absl::Status Adopt(std::span<ncclComm* const> communicators);

  // Calls `call(team, core)` for each core. Its arguments must have been
  // checked: a failure here ends the strategy, since the others would wait for
  // this one.
  absl::Status Run(absl::FunctionRef<absl::Status(Team&, int)> call);

  // Whether NCCL can carry a source from this worker's first GPU to its others.
  bool CanSpread();
  absl::Status Spread(std::span<std::byte* const> by_lane, int64_t bytes);

 private:
  Team& OwnTeam() { return own_team_ != nullptr ? *own_team_ : *teams_[0]; }

  const Mirror& mirror_;
  bool has_communicators_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Team>> teams_;
  // Null if there are no other workers to leave out.
  std::unique_ptr<Team> own_team_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_COLLECTIVES_COLLECTIVES_H_
