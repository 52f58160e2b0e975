#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/rewrites/rewrite.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {

absl::StatusOr<NodePtr> VectorizeMap(const NodePtr& node, RewriteLog& changes) {
  const std::vector<MapStep>* const steps = node->stage()->map_steps();
  if (steps == nullptr || !steps->front().function->pure) return node;
  MapStep step = steps->front();
  step.is_vectorized = true;
  changes.Add(
      *node,
      "takes many rows of a batch at a time, because it treats each alone");
  return node->With(MakeMapStage({std::move(step)}), node->inputs());
}

}  // namespace mirrorfeed::internal
