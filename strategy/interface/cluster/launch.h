// Which of how many workers this process is.

#ifndef MIRRORFEED_STRATEGY_CLUSTER_LAUNCH_H_
#define MIRRORFEED_STRATEGY_CLUSTER_LAUNCH_H_

#include <memory>

#include "absl/status/statusor.h"
#include "mirrorfeed/strategy.h"
#include "sharding/interface/auto_shard.h"
#include "strategy/interface/cluster/communicator.h"
#include "strategy/interface/cluster/launcher_variables.h"

namespace mirrorfeed::internal {

struct Launch {
  // From the options, or else from the innermost launcher. Launchers that
  // contradict one another are an error.
  static absl::StatusOr<Launch> Find(const StrategyOptions& options);

  Worker worker;
  // Not used in a cluster, whose workers ask one another.
  LocalRank local = {};
  // Null unless the workers can reach one another.
  std::unique_ptr<Communicator> world = nullptr;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_LAUNCH_H_
