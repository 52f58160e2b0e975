// Rewrites improve a plan and never change its results.

#ifndef MIRRORFEED_RUNTIME_REWRITES_REWRITE_H_
#define MIRRORFEED_RUNTIME_REWRITES_REWRITE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// Where a rewrite says what it has done, and why.
class RewriteLog {
 public:
  RewriteLog(std::string_view rewrite, std::vector<std::string>& sentences)
      : rewrite_(rewrite), sentences_(sentences) {}

  // `words` complete "stage 2, Take(-1) …".
  template <typename... Words>
  void Add(const Node& node, const Words&... words) {
    sentences_.push_back(Concat(rewrite_, ": ", node.label(), " ", words...));
  }

 private:
  std::string_view rewrite_;
  std::vector<std::string>& sentences_;
};

// Returns what takes the place of `node`.
using Rewrite = absl::StatusOr<NodePtr>(const NodePtr& node,
                                        RewriteLog& changes);

// These are given each node, after its inputs.
Rewrite EliminateNoop;
Rewrite ParallelizeMap;
Rewrite VectorizeMap;
Rewrite FuseFunctions;
Rewrite FuseMaps;
// These are given the last.
Rewrite PruneFields;
Rewrite InjectPrefetch;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_REWRITE_H_
