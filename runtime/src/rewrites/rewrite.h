// Rewrites improve a plan and never change its results.

#ifndef MIRRORFEED_RUNTIME_SRC_REWRITES_REWRITE_H_
#define MIRRORFEED_RUNTIME_SRC_REWRITES_REWRITE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/graph/node.h"

namespace mirrorfeed::internal {

struct Rewrite {
  std::string_view name;
  // Completes "stage 2, Take(-1) …".
  std::string_view reason;
  // Returns what takes the place of `node`, whose inputs have been rewritten.
  absl::StatusOr<NodePtr> (*apply)(const NodePtr& node);
};

Rewrite NoopElimination();
Rewrite MapParallelization();

struct Optimized {
  NodePtr root;
  // A sentence for each change.
  std::vector<std::string> changes;
};

absl::StatusOr<Optimized> Optimize(NodePtr root,
                                   const OptimizeOptions& options);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_REWRITES_REWRITE_H_
