// Changing the function that a field goes through last.

#ifndef MIRRORFEED_RUNTIME_REWRITES_LAST_FUNCTION_H_
#define MIRRORFEED_RUNTIME_REWRITES_LAST_FUNCTION_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {

struct Replacement {
  std::vector<MapStep> steps;
  // The last axes that must still be there after each later stage.
  size_t least_rank = 0;
};

// Is given the step, and the map of it that makes the field. It may decline.
using Replacer = absl::FunctionRef<absl::StatusOr<std::optional<Replacement>>(
    const MapStep&, const BoundMap&)>;

// Returns the new graph; or null if `replace` declines, or a later stage looks
// at the field or keeps it. With `for_operator`, later stages may leave their
// work to it; see Stage::ForDeviceOperator.
absl::StatusOr<NodePtr> ReplaceLastFunction(const NodePtr& root,
                                            const std::string& field,
                                            Replacer replace,
                                            bool for_operator = false);

// The spec of a field that `node` has.
const FieldSpec& FieldOf(const Node& node, const std::string& field);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_REWRITES_LAST_FUNCTION_H_
