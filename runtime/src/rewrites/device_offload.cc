#include "runtime/interface/rewrites/device_offload.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/function_rewrites.h"
#include "runtime/interface/rewrites/last_function.h"

namespace mirrorfeed::internal {
namespace {

const DeviceOperatorFactory* OperatorOf(const MapStep& step) {
  const auto& rewrites = step.function->rewrites;
  return rewrites != nullptr ? rewrites->device_operator() : nullptr;
}

// As opposed to a companion; see FunctionDef.
bool IsMainResult(const BoundMap& map, const std::string& field) {
  return map.results->spec()[0].name == field;
}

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
      if (const auto& rewrites = step.function->rewrites;
          rewrites != nullptr && IsMainResult(map, field))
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

std::vector<const DeviceOperatorFactory*> RequestedOperators(const Node& root) {
  std::vector<const DeviceOperatorFactory*> requested;
  ForEachNode(root, [&requested](const Node& node) {
    const std::vector<MapStep>* const steps = node.stage()->map_steps();
    if (steps == nullptr) return;
    for (const MapStep& step : *steps) {
      const DeviceOperatorFactory* const factory = OperatorOf(step);
      if (factory != nullptr && std::ranges::count(requested, factory) == 0)
        requested.push_back(factory);
    }
  });
  return requested;
}

absl::StatusOr<std::optional<OffloadedToOperator>> OffloadToOperator(
    const Offloaded& peeled, const std::string& field,
    std::span<const DeviceOperatorFactory* const> available) {
  if (available.empty()) return std::nullopt;
  OffloadedToOperator offloaded;
  const auto split =
      [&](const MapStep& step,
          const BoundMap& map) -> absl::StatusOr<std::optional<Replacement>> {
    const DeviceOperatorFactory* const factory = OperatorOf(step);
    if (std::ranges::count(available, factory) == 0 ||
        !IsMainResult(map, field))
      return std::nullopt;
    MF_ASSIGN_OR_RETURN(
        std::optional<OperatorSplit> parts,
        factory->Split(step, map, FieldOf(*peeled.root, field), peeled.ops));
    if (!parts) return std::nullopt;
    offloaded.device_operator = std::move(parts->on_device);
    return std::move(parts->on_host);
  };
  // An operator applies `ops` first, and only then does a later stage's work.
  MF_ASSIGN_OR_RETURN(offloaded.root,
                      ReplaceLastFunction(peeled.root, field, split,
                                          /*for_operator=*/peeled.ops.empty()));
  if (offloaded.root == nullptr) return std::nullopt;
  return offloaded;
}

}  // namespace mirrorfeed::internal
