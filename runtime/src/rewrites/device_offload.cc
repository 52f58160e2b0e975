#include "runtime/src/rewrites/device_offload.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/stages/map.h"

namespace mirrorfeed::internal {
namespace {

bool Touches(const MapChain& chain, const std::string& field) {
  return std::ranges::any_of(chain, [&](const auto& map) {
    return FindField(map->results->spec(), field).ok();
  });
}

// Takes `field` out of a step that maps values. `input` is the step's.
std::vector<MapStep> Without(const MapStep& step, const std::string& field,
                             const ElementSpec& input) {
  std::vector<MapStep> others;
  for (const FieldSpec& other : input) {
    if (step.options.field || other.name == field) continue;
    others.emplace_back(step).options.field = other.name;
  }
  return others;
}

// Takes off the last function of `field`, if that only maps its values.
absl::StatusOr<std::optional<Offloaded>> PeelOne(const NodePtr& node,
                                                 const std::string& field) {
  if (const std::vector<MapStep>* all = node->stage()->map_steps()) {
    std::vector<MapStep> steps = *all;
    std::vector<MapChain> chains;
    for (const MapStep& step : steps) {
      MF_ASSIGN_OR_RETURN(
          MapChain chain,
          step.Bind(chains.empty() ? node->inputs()[0]->properties().spec
                                   : chains.back().back()->output->spec()));
      chains.push_back(std::move(chain));
    }
    for (auto step = steps.end(); step != steps.begin(); chains.pop_back()) {
      if (--step; !Touches(chains.back(), field)) continue;
      if (!step->function->maps_values) return std::nullopt;
      const BoundMap& map = **std::ranges::find_if(
          chains.back(),
          [&](const auto& each) { return Touches({each}, field); });
      // Only the host can check the channels of each element.
      const Shape& shape = map.results->spec()[0].shape;
      if (HasChannels(map.binding.ops) && shape.back() < 0) return std::nullopt;
      const std::vector<MapStep> others =
          Without(*step, field, chains.back()[0]->input->spec());
      steps.insert(steps.erase(step), others.begin(), others.end());
      MF_ASSIGN_OR_RETURN(
          NodePtr root,
          steps.empty()
              ? node->inputs()[0]
              : node->With(MakeMapStage(std::move(steps)), node->inputs()));
      return Offloaded{std::move(root), map.binding.ops};
    }
  } else if (const Traits traits = node->traits();
             !(traits.passes_fields || traits.selects) || traits.stores ||
             std::ranges::count(traits.reads, field) > 0) {
    return std::nullopt;
  }
  MF_ASSIGN_OR_RETURN(std::optional<Offloaded> peeled,
                      PeelOne(node->inputs()[0], field));
  // An unbatch may take away the axis of the channels.
  if (!peeled || (HasChannels(peeled->ops) &&
                  node->properties()
                      .spec[*FindField(node->properties().spec, field)]
                      .shape.empty()))
    return std::nullopt;
  MF_ASSIGN_OR_RETURN(peeled->root, node->With(node->stage(), {peeled->root}));
  return peeled;
}

}  // namespace

absl::StatusOr<Offloaded> OffloadLastOps(const NodePtr& root,
                                         const std::string& field,
                                         int64_t most_ops) {
  const auto spec_in = [&](const NodePtr& node) -> const FieldSpec& {
    return node->properties().spec[*FindField(node->properties().spec, field)];
  };
  Offloaded best = {root};
  for (Offloaded tried = best;;) {
    MF_ASSIGN_OR_RETURN(std::optional<Offloaded> earlier,
                        PeelOne(tried.root, field));
    if (!earlier) return best;
    earlier->ops.insert(earlier->ops.end(), tried.ops.begin(), tried.ops.end());
    tried = *std::move(earlier);
    if (std::ssize(tried.ops) > most_ops ||
        (HasChannels(tried.ops) && spec_in(root).shape.size() < 2))
      return best;
    if (DTypeSize(spec_in(tried.root).dtype) <
        DTypeSize(spec_in(best.root).dtype))
      best = tried;
  }
}

}  // namespace mirrorfeed::internal
