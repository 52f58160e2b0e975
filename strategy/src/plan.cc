#include "mirrorfeed/plan.h"

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "base/src/errors.h"
#include "mirrorfeed/dataset.h"

namespace mirrorfeed {
namespace {

std::string CountText(int64_t cardinality) {
  if (cardinality == kInfinite) return "endless";
  if (cardinality == kUnknownCardinality) return "unknown";
  return std::to_string(cardinality);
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

}  // namespace

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  PrintStages(out << "As written\n", plan.original);
  PrintStages(out << "Optimised\n", plan.optimized);
  if (!plan.rewrites.empty()) out << "Rewrites\n";
  for (const std::string& rewrite : plan.rewrites)
    out << "  " << rewrite << '\n';

  out << "Replicas\n";
  for (size_t replica = 0; replica < plan.replicas.size(); ++replica) {
    const Plan::Share& share = plan.replicas[replica];
    out << "  " << replica << " on " << share.device;
    if (share.rows) out << ": up to " << *share.rows << " rows";
    out << '\n';
  }
  out << "Paths\n";
  for (const Plan::Route& route : plan.routes) {
    out << "  " << route.field << ": " << route.path << ", because "
        << route.reason << '\n';
  }
  using internal::FormatBytes;
  return out << "Resources\n  threads: " << plan.threads
             << "\n  slots: " << plan.slots << "\n  steps in a slot: up to "
             << plan.steps_per_slot
             << "\n  memory: " << FormatBytes(plan.host_bytes) << " host, "
             << FormatBytes(plan.pinned_bytes) << " pinned, "
             << FormatBytes(plan.device_bytes) << " device\n";
}

}  // namespace mirrorfeed
