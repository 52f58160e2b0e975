#include "strategy/src/cluster/launch.h"

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/cluster/tf_config.h"

namespace mirrorfeed::internal {
namespace {

constexpr char kLocalRank[] = "LOCAL_RANK";

absl::StatusOr<std::optional<int64_t>> NumberIn(const char* variable) {
  const char* const text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  if (int64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  return InvalidArgument(variable, " must be a whole number, got '",
                         Printable(text), "'");
}

// None if neither is set.
absl::StatusOr<std::optional<Worker>> WorkerIn(const char* count_variable,
                                               const char* index_variable) {
  MF_ASSIGN_OR_RETURN(const auto count, NumberIn(count_variable));
  MF_ASSIGN_OR_RETURN(const auto index, NumberIn(index_variable));
  if (!count && index.value_or(0) == 0) return std::nullopt;
  if (!count || (!index && count != 1))
    return InvalidArgument(count ? count_variable : index_variable,
                           " is set, but ",
                           count ? index_variable : count_variable, " is not");
  const Worker worker = {*count, index.value_or(0)};
  MF_RETURN_IF_ERROR(Within(Concat(count_variable, " and ", index_variable),
                            worker.Validate()));
  return worker;
}

absl::StatusOr<Launch> WithLocalRank(const Worker& worker) {
  MF_ASSIGN_OR_RETURN(const auto count, NumberIn("LOCAL_WORLD_SIZE"));
  MF_ASSIGN_OR_RETURN(const auto index, NumberIn(kLocalRank));
  if (!index) return Launch{worker};
  // Some launchers set only the local rank. The workers do not bound it, since
  // they may be only some of the host's processes.
  if (!count && *index >= 0)
    return Launch{worker, {.index = *index}, /*knows_host=*/false};
  const Worker on_host = {count.value_or(worker.count), *index};
  MF_RETURN_IF_ERROR(
      Within("LOCAL_WORLD_SIZE and LOCAL_RANK", on_host.Validate()));
  return Launch{worker, on_host};
}

bool CountsSeveral(const char* variable) {
  return NumberIn(variable).value_or(std::nullopt) > 1;
}

absl::StatusOr<Launch> ThroughMpi(const StrategyOptions& options) {
  MF_ASSIGN_OR_RETURN(std::unique_ptr<Communicator> world,
                      JoinMpi(options.mpi_communicator, options.time_limit));
  if (world->size() == 1) return Launch{};
  const Worker worker = {world->size(), world->rank()};
  return Launch{.worker = worker, .world = std::move(world)};
}

}  // namespace

bool HasLocalRank() { return std::getenv(kLocalRank) != nullptr; }

absl::StatusOr<Launch> Launch::Find(const StrategyOptions& options) {
  if (options.time_limit.count() <= 0)
    return InvalidArgument("time_limit must be more than 0");
  if (options.workers != kAuto || options.worker_index != 0) {
    if (options.workers == kAuto || options.mpi_communicator)
      return InvalidArgument(
          "workers and worker_index go together, and not with an "
          "mpi_communicator");
    return WithLocalRank({options.workers, options.worker_index});
  }
  if (options.mpi_communicator || MpiIsRunning() ||
      CountsSeveral("OMPI_COMM_WORLD_SIZE") || CountsSeveral("PMI_SIZE"))
    return ThroughMpi(options);
  MF_ASSIGN_OR_RETURN(const std::optional<Worker> ranked,
                      WorkerIn("WORLD_SIZE", "RANK"));
  if (ranked) return WithLocalRank(*ranked);
  if (const char* const config = std::getenv("TF_CONFIG");
      config != nullptr && *config != 0)
    return Within("TF_CONFIG", ParseTfConfig(config));
  // Last, because a launcher that srun has started passes these on to its own.
  if (std::getenv("PMIX_RANK") != nullptr &&
      CountsSeveral("SLURM_STEP_NUM_TASKS"))
    return ThroughMpi(options);
  return Launch{};
}

}  // namespace mirrorfeed::internal
