#include "strategy/interface/cluster/launcher_variables.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/interface/environment.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/cluster/slurm_task.h"

namespace mirrorfeed::internal {
namespace {

struct VariableNames {
  const char* count;
  const char* index;
};

constexpr VariableNames kRankNames = {"WORLD_SIZE", "RANK"};
constexpr VariableNames kLocalRankNames = {"LOCAL_WORLD_SIZE", "LOCAL_RANK"};
constexpr char kTasksPerNode[] = "SLURM_STEP_TASKS_PER_NODE";

// Such as "RANK=1 and WORLD_SIZE=2", of those that are set.
std::string SettingsOf(const VariableNames& names) {
  std::vector<std::string> settings;
  for (const char* const name : {names.index, names.count}) {
    if (IsSet(name)) settings.push_back(Concat(name, "=", GetEnv(name)));
  }
  return absl::StrJoin(settings, " and ");
}

absl::StatusOr<LocalRank> ReadLocal(const VariableNames& names) {
  LocalRank local;
  MF_ASSIGN_OR_RETURN(local.count, NumberIn(names.count));
  MF_ASSIGN_OR_RETURN(local.index, NumberIn(names.index));
  if (local.index == -1) return LocalRank();  // Hugging Face's way to say none.
  const int64_t index = local.index.value_or(0);
  const Worker on_host = {local.count.value_or(std::max<int64_t>(index, 0) + 1),
                          index};
  MF_RETURN_IF_ERROR(Annotate(SettingsOf(names), on_host.Validate()));
  return local;
}

absl::StatusOr<std::optional<LauncherRank>> ReadLauncher(
    const VariableNames& names, const LocalRank& local,
    const char* local_count_name) {
  MF_ASSIGN_OR_RETURN(const auto count, NumberIn(names.count));
  MF_ASSIGN_OR_RETURN(const auto index, NumberIn(names.index));
  if (!count && index.value_or(0) == 0) return std::nullopt;
  if (!count || (!index && count != 1))
    return InvalidArgument(count ? names.count : names.index, " is set, but ",
                           count ? names.index : names.count, " is not");
  LauncherRank rank = {{*count, index.value_or(0)}, local, SettingsOf(names)};
  MF_RETURN_IF_ERROR(Annotate(rank.variables, rank.worker.Validate()));
  if (local.count > count)
    return InvalidArgument(local_count_name, " has ", *local.count,
                           " workers on this host, but ", names.count, " has ",
                           *count, " in all");
  return rank;
}

absl::StatusOr<std::optional<LauncherRank>> ReadLauncher(
    const VariableNames& names, const VariableNames& local_names) {
  if (!IsSet(names.count) && !IsSet(names.index)) return std::nullopt;
  MF_ASSIGN_OR_RETURN(const LocalRank local, ReadLocal(local_names));
  return ReadLauncher(names, local, local_names.count);
}

// From a list such as "8(x3),4", in which three nodes have 8 and one has 4.
absl::StatusOr<std::optional<int64_t>> TasksOnThisNode() {
  if (!IsSet(kTasksPerNode)) {
    MF_ASSIGN_OR_RETURN(const auto nodes, NumberIn("SLURM_STEP_NUM_NODES"));
    return nodes > 1 ? std::nullopt
                     : NumberIn("SLURM_STEP_NUM_TASKS").value_or(std::nullopt);
  }
  MF_ASSIGN_OR_RETURN(const auto node, NumberIn("SLURM_NODEID"));
  int64_t nodes_before = node.value_or(0);
  for (absl::string_view entry : absl::StrSplit(GetEnv(kTasksPerNode), ',')) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(absl::StripSuffix(entry, ")"), "(x");
    int64_t tasks = 0;
    int64_t nodes = 1;
    if (!absl::SimpleAtoi(parts.first, &tasks) || tasks < 1 ||
        (!parts.second.empty() && !absl::SimpleAtoi(parts.second, &nodes)))
      break;
    if (nodes_before < nodes) return tasks;
    nodes_before -= nodes;
  }
  return InvalidArgument(kTasksPerNode, "=", Printable(GetEnv(kTasksPerNode)),
                         " has no count for SLURM_NODEID=", node.value_or(0));
}

// It may name a type, as in "h100:2". With several types, none is given.
std::optional<int64_t> GpusPerTask() {
  const std::string text = GetEnv("SLURM_GPUS_PER_TASK");
  int64_t gpus = 0;
  if (absl::SimpleAtoi(text.substr(text.find(':') + 1), &gpus)) return gpus;
  return std::nullopt;
}

}  // namespace

bool IsSet(const char* variable) { return !GetEnv(variable).empty(); }

absl::StatusOr<std::optional<int64_t>> NumberIn(const char* variable) {
  const std::string text = GetEnv(variable);
  if (text.empty()) return std::nullopt;
  if (int64_t number = 0; absl::SimpleAtoi(text, &number)) return number;
  return InvalidArgument(variable, " must be a whole number, got '",
                         Printable(text), "'");
}

absl::StatusOr<std::optional<LauncherRank>> ReadMpirun() {
  if (IsSet("OMPI_COMM_WORLD_SIZE")) {
    return ReadLauncher(
        {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
        {"OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"});
  }
  return ReadLauncher({"PMI_SIZE", "PMI_RANK"},
                      {"MPI_LOCALNRANKS", "MPI_LOCALRANKID"});
}

absl::StatusOr<std::optional<LauncherRank>> ReadSrun() {
  if (!IsSet("SLURM_STEP_NUM_TASKS") || IsInBatchScript()) return std::nullopt;
  LocalRank local = {.gpus_each = GpusPerTask()};
  MF_ASSIGN_OR_RETURN(local.count, TasksOnThisNode());
  MF_ASSIGN_OR_RETURN(local.index, NumberIn("SLURM_LOCALID"));
  MF_ASSIGN_OR_RETURN(local.cpus, NumberIn("SLURM_CPUS_ON_NODE"));
  if (local.index &&
      (local.index < 0 || (local.count && local.index >= local.count)))
    return InvalidArgument("SLURM_LOCALID=", *local.index,
                           " is not among the tasks of this node in ",
                           kTasksPerNode);
  return ReadLauncher({"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}, local,
                      kTasksPerNode);
}

absl::StatusOr<std::optional<LauncherRank>> ReadRank(
    const std::optional<LauncherRank>& outer) {
  MF_ASSIGN_OR_RETURN(const auto count, NumberIn(kRankNames.count));
  MF_ASSIGN_OR_RETURN(const auto index, NumberIn(kRankNames.index));
  if (!outer || outer->worker.count == 1 ||
      count.has_value() == index.has_value())
    return ReadLauncher(kRankNames, kLocalRankNames);
  MF_ASSIGN_OR_RETURN(const LocalRank local, ReadLocalRank());
  return LauncherRank{{count.value_or(outer->worker.count),
                       index.value_or(outer->worker.index)},
                      local,
                      SettingsOf(kRankNames)};
}

absl::StatusOr<LocalRank> ReadLocalRank() { return ReadLocal(kLocalRankNames); }

}  // namespace mirrorfeed::internal
