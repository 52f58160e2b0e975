#include <utility>

#include "runtime/src/rewrites/rewrite.h"

namespace mirrorfeed::internal {

Rewrite MapParallelization() {
  return {.name = "map_parallelization",
          .reason = "runs in parallel, because its function is pure",
          .apply = [](const NodePtr& node) -> absl::StatusOr<NodePtr> {
            StagePtr parallel = node->stage()->Parallelized();
            if (parallel == nullptr) return node;
            return Node::Make(std::move(parallel), node->inputs(),
                              node->number());
          }};
}

}  // namespace mirrorfeed::internal
