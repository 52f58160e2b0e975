#include "cli/src/worker_files.h"

#include <filesystem>
#include <system_error>

#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {

std::string PathOfWorker(const std::string& path, int64_t worker) {
  return worker == 0 ? path : internal::Concat(path, ".", worker);
}

bool HasOwnState(const Plan::Sharding& sharding) {
  return !sharding.is_cluster && sharding.policy != AutoShardPolicy::kData;
}

absl::StatusOr<Position> LoadStateOfWorker(const std::string& path,
                                           const PipelineFile& file,
                                           const MirroredStrategy& strategy) {
  const std::string own = PathOfWorker(path, strategy.worker_index());
  std::error_code error;
  if (own == path || !std::filesystem::exists(own, error))
    return Position::Load(path);
  if (!std::filesystem::exists(path, error)) return Position::Load(own);
  // It may be left from a run that was sharded otherwise. The first worker's
  // state is always of the last run.
  MF_ASSIGN_OR_RETURN(Position first, Position::Load(path));
  FeedOptions options = file.feed;
  options.start = first;
  MF_ASSIGN_OR_RETURN(const Plan plan, strategy.Explain(file.data, options));
  if (HasOwnState(plan.sharding)) return Position::Load(own);
  return first;
}

}  // namespace mirrorfeed::cli
