#ifndef MIRRORFEED_STRATEGY_CLUSTER_STOP_VOTE_H_
#define MIRRORFEED_STRATEGY_CLUSTER_STOP_VOTE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "strategy/interface/backoff.h"
#include "strategy/src/cluster/cluster.h"

namespace mirrorfeed::internal {

// MirroredStrategy::AgreeToStop. A message for every step would slow quick
// ones, so at each vote the workers also agree how many calls pass until the
// next. For one thread at a time.
class StopVote {
 public:
  absl::StatusOr<bool> Cast(bool wants_to_stop, Channel& channel);

 private:
  bool wants_to_stop_ = false;
  int64_t interval_ = 1;
  int64_t calls_left_ = 1;
  Clock::time_point last_vote_ = Clock::now();
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_STOP_VOTE_H_
