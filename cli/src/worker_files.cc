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
  if (std::error_code error;
      own == path || !std::filesystem::exists(own, error))
    return Position::Load(path);
  // It may be left from a run that was sharded otherwise. The plan tells, but
  // needs a state, since that is how workers share drawn seeds.
  MF_ASSIGN_OR_RETURN(Position position, Position::Load(own));
  FeedOptions options = file.feed;
  options.start = position;
  MF_ASSIGN_OR_RETURN(const Plan plan, strategy.Explain(file.data, options));
  if (HasOwnState(plan.sharding)) return position;
  return Position::Load(path);
}

}  // namespace mirrorfeed::cli
