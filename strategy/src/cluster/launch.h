// Which of how many workers this process is.

#ifndef MIRRORFEED_STRATEGY_SRC_CLUSTER_LAUNCH_H_
#define MIRRORFEED_STRATEGY_SRC_CLUSTER_LAUNCH_H_

#include <memory>

#include "absl/status/statusor.h"
#include "mirrorfeed/strategy.h"
#include "sharding/src/auto_shard.h"
#include "strategy/src/cluster/communicator.h"

namespace mirrorfeed::internal {

struct Launch {
  // From the options, or else from what the launcher has set.
  static absl::StatusOr<Launch> Find(const StrategyOptions& options);

  Worker worker;
  // Among the workers on its host, as far as the launcher tells.
  Worker on_host = {};
  // If not, only its index there is known, and it takes one GPU.
  bool knows_host = true;
  // Null unless the workers can reach one another.
  std::unique_ptr<Communicator> world = nullptr;
};

// Whether a worker that is given by number is told its place on its host.
bool HasLocalRank();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_CLUSTER_LAUNCH_H_
