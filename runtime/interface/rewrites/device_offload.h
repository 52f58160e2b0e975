#ifndef MIRRORFEED_RUNTIME_REWRITES_DEVICE_OFFLOAD_H_
#define MIRRORFEED_RUNTIME_REWRITES_DEVICE_OFFLOAD_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// A plan without the last operations on one field's values, and those.
struct Offloaded {
  NodePtr root;
  std::vector<OwnedOp> ops;
};

// Takes off up to `max_ops`, which a device can apply to each row instead: as
// many as leave the field smallest, and so none unless they widen it.
absl::StatusOr<Offloaded> OffloadLastOps(const NodePtr& root,
                                         const std::string& field,
                                         int64_t max_ops);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_DEVICE_OFFLOAD_H_
