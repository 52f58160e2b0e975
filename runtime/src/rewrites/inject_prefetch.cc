#include "absl/status/statusor.h"
#include "runtime/interface/rewrites/rewrite.h"

namespace mirrorfeed::internal {

absl::StatusOr<NodePtr> InjectPrefetch(const NodePtr& node,
                                       RewriteLog& changes) {
  const Dataset prefetched = Dataset(node).Prefetch();
  // A pipeline that is as long as can be does without.
  if (node->is(StageKind::kPrefetch) || !prefetched.status().ok()) return node;
  changes.Add(*node,
              "is followed by a prefetch, so that a slow step does not stall "
              "the trainer");
  return prefetched.node();
}

}  // namespace mirrorfeed::internal
