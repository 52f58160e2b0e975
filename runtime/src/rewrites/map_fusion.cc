#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/functions/value_ops.h"
#include "runtime/interface/rewrites/rewrite.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {
namespace {

// Empty unless it is a map that keeps no count of its own.
std::vector<MapStep> StepsToFuse(const Node& node) {
  const std::vector<MapStep>* const steps = node.stage()->map_steps();
  if (steps == nullptr || !steps->front().function->pure ||
      steps->front().function->seed)
    return {};
  std::vector<MapStep> labelled = *steps;
  for (MapStep& step : labelled) {
    if (step.label.empty()) step.label = node.label();
  }
  return labelled;
}

}  // namespace

absl::StatusOr<NodePtr> FuseMaps(const NodePtr& node, RewriteLog& changes) {
  const std::vector<MapStep> later = StepsToFuse(*node);
  if (later.empty()) return node;
  const Node& input = *node->inputs()[0];
  std::vector<MapStep> steps = StepsToFuse(input);
  const MapStep& next = later.front();
  if (steps.empty() || steps.back().options.num_parallel_calls !=
                           next.options.num_parallel_calls)
    return node;
  if (MapStep& last = steps.back(); last.function->maps_values &&
                                    next.function->maps_values &&
                                    last.options.field == next.options.field) {
    last.function = FuseValueMaps(last.function, next.function).def();
    last.options.deterministic &= next.options.deterministic;
    changes.Add(
        *node,
        "joins the map before it, so that both take one pass over the values");
  } else {
    steps.push_back(next);
    changes.Add(*node, "joins the map before it, because both are pure");
  }
  return input.With(MakeMapStage(std::move(steps)), input.inputs());
}

}  // namespace mirrorfeed::internal
