// What mpirun, srun and torchrun tell a process through its environment.

#ifndef MIRRORFEED_STRATEGY_CLUSTER_LAUNCHER_VARIABLES_H_
#define MIRRORFEED_STRATEGY_CLUSTER_LAUNCHER_VARIABLES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "sharding/interface/auto_shard.h"

namespace mirrorfeed::internal {

// This worker among those on its host, as far as that is known.
struct LocalRank {
  std::optional<int64_t> count = std::nullopt;
  std::optional<int64_t> index = std::nullopt;
  // The CPUs that they have together.
  std::optional<int64_t> cpus = std::nullopt;
  // The GPUs that the launcher gives each, and may hide from the others.
  std::optional<int64_t> gpus_each = std::nullopt;
  // The launchers on the host, which each have `count` workers.
  int64_t launchers = 1;
};

// What one launcher says.
struct LauncherRank {
  Worker worker;
  LocalRank local = {};
  // For messages, such as "RANK=1 and WORLD_SIZE=2".
  std::string variables = {};
};

// A variable that is empty is not set.
absl::StatusOr<std::optional<int64_t>> NumberIn(const char* variable);
bool IsSet(const char* variable);

// Each gives none if that launcher has not started this process or a parent.

// Open MPI's mpirun, or one that speaks PMI.
absl::StatusOr<std::optional<LauncherRank>> ReadMpirun();
// A batch script is no step of srun, whatever tasks its job has.
absl::StatusOr<std::optional<LauncherRank>> ReadSrun();
// RANK and WORLD_SIZE. Scripts often copy only one of them from the `outer`
// launcher, which then supplies the other.
absl::StatusOr<std::optional<LauncherRank>> ReadRank(
    const std::optional<LauncherRank>& outer);
// LOCAL_RANK and LOCAL_WORLD_SIZE.
absl::StatusOr<LocalRank> ReadLocalRank();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_LAUNCHER_VARIABLES_H_
