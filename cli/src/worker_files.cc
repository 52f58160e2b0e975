#include "cli/src/worker_files.h"

#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {
namespace {

// Whether this worker's state is of no use to the others, nor joined with
// theirs.
bool HasOwnState(const Plan::Sharding& sharding) {
  return !sharding.is_cluster && sharding.policy != AutoShardPolicy::kData &&
         sharding.ranks.data.size > 1;
}

// Under DATA one state serves all workers, but only if they stop at one step.
// With no cluster they need not, so each also keeps a copy in PATH.N-of-W.
bool KeepsCopy(const Plan::Sharding& sharding) {
  return !sharding.is_cluster && !HasOwnState(sharding) && sharding.workers > 1;
}

std::string PathOfCopy(const std::string& path, int64_t worker,
                       int64_t workers) {
  return internal::Concat(path, ".", worker, "-of-", workers);
}

struct StateCopy {
  std::string path;
  int64_t workers = 0;
};

std::vector<StateCopy> ListCopies(const std::string& path) {
  const std::filesystem::path prefix = path + ".";
  std::vector<StateCopy> copies;
  std::error_code error;
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator(
           std::filesystem::absolute(prefix, error).parent_path(), error)) {
    const std::string name = entry.filename();
    absl::string_view suffix = name;
    if (!absl::ConsumePrefix(&suffix, prefix.filename().native())) continue;
    const std::pair<std::string, std::string> numbers =
        absl::StrSplit(suffix, absl::MaxSplits("-of-", 1));
    int64_t worker = 0;
    int64_t workers = 0;
    if (absl::SimpleAtoi(numbers.first, &worker) &&
        absl::SimpleAtoi(numbers.second, &workers)) {
      copies.push_back({PathOfCopy(path, worker, workers), workers});
    }
  }
  return copies;
}

// The paths of two copies that are at different steps, if there are any.
absl::StatusOr<std::optional<std::string>> CopiesAtDifferentSteps(
    const std::string& path) {
  std::string first;
  std::pair<int64_t, int64_t> first_step;
  for (const StateCopy& copy : ListCopies(path)) {
    const absl::StatusOr<Position> position = Position::Load(copy.path);
    // A quicker worker of this run may have removed it.
    if (absl::IsNotFound(position.status())) continue;
    MF_RETURN_IF_ERROR(position.status());
    const std::pair step(position->epoch(), position->step());
    if (first.empty()) {
      first = copy.path;
      first_step = step;
    } else if (step != first_step) {
      return internal::Concat(first, " and ", copy.path);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string PathOfWorker(const std::string& path, int64_t worker) {
  return worker == 0 ? path : internal::Concat(path, ".", worker);
}

absl::Status SaveStateOfWorker(const Position& position,
                               const std::string& path,
                               const Plan::Sharding& sharding) {
  if (HasOwnState(sharding))
    return position.Save(PathOfWorker(path, sharding.worker_index));
  if (KeepsCopy(sharding)) {
    MF_RETURN_IF_ERROR(position.Save(
        PathOfCopy(path, sharding.worker_index, sharding.workers)));
  }
  return position.Save(path);
}

absl::Status RemoveStaleStates(const std::string& path,
                               const Plan::Sharding& sharding) {
  for (const StateCopy& copy : ListCopies(path)) {
    if (KeepsCopy(sharding) && copy.workers == sharding.workers) continue;
    std::error_code error;
    std::filesystem::remove(copy.path, error);
    if (error) {
      return absl::ErrnoToStatus(error.value(), copy.path + ": cannot remove");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Position> LoadStateOfWorker(const std::string& path,
                                           const PipelineFile& file,
                                           const MirroredStrategy& strategy) {
  std::error_code error;
  MF_ASSIGN_OR_RETURN(const std::optional<std::string> differing,
                      CopiesAtDifferentSteps(path));
  if (differing) {
    const std::string copy =
        PathOfCopy(path, strategy.worker_index(), strategy.workers());
    if (!strategy.in_cluster() && std::filesystem::exists(copy, error))
      return Position::Load(copy);
    return internal::InvalidArgument(
        *differing,
        " are at different steps, so only the workers that saved them can go "
        "on, with no cluster; to start all workers at one step, restore from "
        "one of those files");
  }
  const std::string own = PathOfWorker(path, strategy.worker_index());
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
