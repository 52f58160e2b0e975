#include "absl/status/statusor.h"
#include "runtime/interface/rewrites/rewrite.h"

namespace mirrorfeed::internal {

absl::StatusOr<NodePtr> EliminateNoop(const NodePtr& node,
                                      RewriteLog& changes) {
  if (!node->stage()->is_noop() || !node->variables().empty()) return node;
  changes.Add(*node, "is removed, because it hands on its input unchanged");
  return node->inputs()[0];
}

}  // namespace mirrorfeed::internal
