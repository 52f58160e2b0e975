#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/rewrites/rewrite.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {

absl::StatusOr<NodePtr> ParallelizeMap(const NodePtr& node,
                                       RewriteLog& changes) {
  const std::vector<MapStep>* const steps = node->stage()->map_steps();
  if (steps == nullptr) return node;
  MapStep step = steps->front();
  if (!step.function->pure || step.options.num_parallel_calls) return node;
  step.options.num_parallel_calls = kAuto;
  changes.Add(*node, "runs in parallel, because its function is pure");
  return node->With(MakeMapStage({std::move(step)}), node->inputs());
}

}  // namespace mirrorfeed::internal
