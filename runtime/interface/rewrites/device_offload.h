#ifndef MIRRORFEED_RUNTIME_REWRITES_DEVICE_OFFLOAD_H_
#define MIRRORFEED_RUNTIME_REWRITES_DEVICE_OFFLOAD_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/rewrites/device_operator.h"

namespace mirrorfeed::internal {

// A graph with the last operations on one field's values taken off.
struct Offloaded {
  NodePtr root;
  std::vector<OwnedOp> ops;
};

// Takes off up to `max_ops`, which a device can apply to each row instead: as
// many as leave the field smallest, and so none unless they widen it.
absl::StatusOr<Offloaded> OffloadLastOps(const NodePtr& root,
                                         const std::string& field,
                                         int64_t max_ops);

// Each kind of operator that a function of the graph asks for, once.
std::vector<const DeviceOperatorFactory*> RequestedOperators(const Node& root);

// A graph in which one field holds the input of a device operator.
struct OffloadedToOperator {
  NodePtr root;
  std::shared_ptr<const DeviceOperator> device_operator;
};

// Hands the field's last function, and `peeled.ops` after it, to an operator.
// None unless that function asks for one of `available`, which accepts it.
absl::StatusOr<std::optional<OffloadedToOperator>> OffloadToOperator(
    const Offloaded& peeled, const std::string& field,
    std::span<const DeviceOperatorFactory* const> available);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_DEVICE_OFFLOAD_H_
