#include "runtime/interface/rewrites/device_offload.h"

#include <memory>
#include <optional>
#include <utility>

#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/function_rewrites.h"
#include "runtime/interface/rewrites/last_function.h"

namespace mirrorfeed::internal {
namespace {

// Sets `ops` to what it takes off.

std::optional<Replacement> PeelValueMap(const MapStep& step,
                                        const BoundMap& map,
                                        std::vector<OwnedOp>& ops) {
  ops = map.binding.ops;
  const FieldSpec& field = map.results->spec()[0];
  // Only the host can check the channels of each element.
  if (HasChannels(ops) && field.shape.back() < 0) return std::nullopt;
  Replacement others = {.least_rank = HasChannels(ops) ? 1U : 0U};
  for (const FieldSpec& other : map.input->spec()) {
    if (step.options.field || other.name == field.name) continue;
    others.steps.emplace_back(step).options.field = other.name;
  }
  return others;
}

}  // namespace

absl::StatusOr<Offloaded> OffloadLastOps(const NodePtr& root,
                                         const std::string& field,
                                         int64_t max_ops) {
  const auto value_bytes = [&](const Offloaded& plan) {
    return DTypeSize(FieldOf(*plan.root, field).dtype);
  };
  Offloaded best = {root};
  for (Offloaded tried = best;;) {
    std::vector<OwnedOp> ops;
    const auto peel =
        [&](const MapStep& step,
            const BoundMap& map) -> absl::StatusOr<std::optional<Replacement>> {
      if (step.function->maps_values) return PeelValueMap(step, map, ops);
      if (const auto& rewrites = step.function->rewrites)
        return rewrites->PeelValueOps(step, map, ops);
      return std::nullopt;
    };
    MF_ASSIGN_OR_RETURN(tried.root,
                        ReplaceLastFunction(tried.root, field, peel));
    tried.ops.insert(tried.ops.begin(), ops.begin(), ops.end());
    if (tried.root == nullptr || std::ssize(tried.ops) > max_ops) return best;
    if (value_bytes(tried) < value_bytes(best)) best = tried;
  }
}

}  // namespace mirrorfeed::internal
