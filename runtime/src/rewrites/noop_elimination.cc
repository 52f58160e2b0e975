#include "runtime/src/rewrites/rewrite.h"

namespace mirrorfeed::internal {

Rewrite NoopElimination() {
  return {.name = "noop_elimination",
          .reason = "is removed, because it hands on its input unchanged",
          .apply = [](const NodePtr& node) -> absl::StatusOr<NodePtr> {
            return node->stage()->is_noop() ? node->inputs()[0] : node;
          }};
}

}  // namespace mirrorfeed::internal
