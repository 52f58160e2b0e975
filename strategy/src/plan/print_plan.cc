#include <array>
#include <cstddef>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/plan.h"
#include "sharding/interface/names.h"

namespace mirrorfeed {
namespace {

std::string CountText(int64_t cardinality) {
  if (cardinality == kInfinite) return "endless";
  if (cardinality == kUnknownCardinality) return "unknown";
  return std::to_string(cardinality);
}

void PrintList(std::ostream& out, std::string_view title,
               const std::vector<std::string>& lines) {
  if (!lines.empty()) out << title << '\n';
  for (const std::string& line : lines) out << "  " << line << '\n';
}

void PrintStages(std::ostream& out, const std::vector<Plan::Stage>& stages,
                 const std::string& indent = "  ") {
  for (const Plan::Stage& stage : stages) {
    out << indent << stage.name << '(' << stage.arguments << ") -> "
        << CountText(stage.cardinality) << " x {" << stage.element << "}\n";
    for (const std::vector<Plan::Stage>& branch : stage.branches) {
      out << indent << "  from\n";
      PrintStages(out, branch, indent + "    ");
    }
  }
}

void PrintRanks(std::ostream& out, const ParallelRanks& ranks) {
  if (ranks.workers_per_replica() == 1) return;
  out << "  data rank " << ranks.data.rank << " of " << ranks.data.size;
  for (const auto& [name, place] :
       {std::pair("tensor", ranks.tensor), std::pair("context", ranks.context),
        std::pair("pipeline", ranks.pipeline)}) {
    if (place.size > 1)
      out << ", " << name << " rank " << place.rank << " of " << place.size;
  }
  out << '\n';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, RoutePath path) {
  constexpr std::array kNames = {"in place", "staged", "resident", "host"};
  return out << kNames[static_cast<size_t>(path)];
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  PrintStages(out << "As written\n", plan.original);
  PrintStages(out << "Optimised\n", plan.optimized);
  PrintList(out, "Rewrites", plan.rewrites);
  const Plan::Sharding& sharding = plan.sharding;
  out << "Sharding\n  worker " << sharding.worker_index << " of "
      << sharding.workers << ": "
      << internal::AutoShardPolicyName(sharding.policy) << ", because "
      << sharding.reason << '\n';
  PrintRanks(out, sharding.ranks);
  PrintList(out, "On every worker, for all rows", sharding.shared_work);
  if (const auto& [times_read, is_remote, advice] = plan.storage; times_read) {
    out << absl::StrFormat(
        "Storage\n  the %s data is read %.2f times in an epoch, by all workers "
        "together\n",
        is_remote ? "remote" : "local", *times_read);
    if (!advice.empty()) out << "  " << advice << '\n';
  }
  out << "Replicas\n";
  for (size_t replica = 0; replica < plan.replicas.size(); ++replica) {
    const Plan::Share& share = plan.replicas[replica];
    out << "  " << replica << " on " << share.device;
    if (share.rows) out << ": up to " << *share.rows << " rows";
    out << '\n';
    for (size_t core = 0; core < share.cores.size(); ++core) {
      out << "    core " << core << " on " << share.cores[core].device << ':';
      for (const auto& [field, tile] : share.cores[core].tiles)
        out << ' ' << field << tile;
      out << '\n';
    }
  }
  out << "Paths\n";
  for (const Plan::Route& route : plan.routes) {
    out << "  " << route.field << ": " << route.path << ", because "
        << route.reason << '\n';
    if (plan.replicas[0].cores.empty()) continue;
    out << "    " << route.sharding
        << (route.sharding_source.empty()
                ? ""
                : ", as " + route.sharding_source + " is")
        << '\n';
  }
  using internal::FormatBytes;
  out << "Resources\n  threads: " << plan.threads << "\n  slots: " << plan.slots
      << "\n  steps in a slot: up to " << plan.steps_per_slot
      << "\n  memory for steps: " << FormatBytes(plan.host_bytes) << " host, "
      << FormatBytes(plan.pinned_bytes) << " pinned, "
      << FormatBytes(plan.device_bytes)
      << " device\n  memory for stages: " << FormatBytes(plan.stage_bytes)
      << '\n';
  if (plan.memory_depends_on_data)
    out << "  and more that depends on the data, within a memory_budget of "
        << FormatBytes(plan.memory_budget) << '\n';
  PrintList(out, "Warnings", plan.warnings);
  return out;
}

}  // namespace mirrorfeed
