#ifndef MIRRORFEED_STRATEGY_CLUSTER_TF_CONFIG_H_
#define MIRRORFEED_STRATEGY_CLUSTER_TF_CONFIG_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "strategy/interface/cluster/launcher_variables.h"

namespace mirrorfeed::internal {

// The workers are the cluster's chief, and then its "worker" tasks. Any other
// task, such as an evaluator, is on its own.
absl::StatusOr<std::optional<LauncherRank>> ParseTfConfig(
    std::string_view json);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_TF_CONFIG_H_
