// Rewrites that a function brings with it, so that the optimiser need not know
// what the function does. Image functions have them.

#ifndef MIRRORFEED_RUNTIME_REWRITES_FUNCTION_REWRITES_H_
#define MIRRORFEED_RUNTIME_REWRITES_FUNCTION_REWRITES_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/rewrites/last_function.h"
#include "runtime/interface/rewrites/rewrite.h"

namespace mirrorfeed::internal {

class DeviceOperatorFactory;

// Immutable.
class FunctionRewrites {
 public:
  virtual ~FunctionRewrites() = default;

  // `node` is a map whose input is a map of this function. Returns one node
  // that does the work of both, or else `node`.
  virtual absl::StatusOr<NodePtr> FuseWithNext(const NodePtr& node,
                                               RewriteLog& changes) const = 0;

  // `step`, which has this function, without the operations on each value that
  // it ends with. Sets `ops` to those. None if it has none.
  virtual absl::StatusOr<std::optional<Replacement>> PeelValueOps(
      MapStep step, const BoundMap& map, std::vector<OwnedOp>& ops) const = 0;

  // Null unless the device can finish the function.
  virtual const DeviceOperatorFactory* device_operator() const {
    return nullptr;
  }
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_FUNCTION_REWRITES_H_
