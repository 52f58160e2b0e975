#include <vector>

#include "runtime/interface/rewrites/function_rewrites.h"
#include "runtime/interface/rewrites/rewrite.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {

absl::StatusOr<NodePtr> FuseFunctions(const NodePtr& node,
                                      RewriteLog& changes) {
  if (node->stage()->map_steps() == nullptr) return node;
  const std::vector<MapStep>* const earlier =
      node->inputs()[0]->stage()->map_steps();
  if (earlier == nullptr) return node;
  const auto& rewrites = earlier->front().function->rewrites;
  return rewrites != nullptr ? rewrites->FuseWithNext(node, changes) : node;
}

}  // namespace mirrorfeed::internal
