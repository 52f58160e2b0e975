#include "runtime/interface/rewrites/last_function.h"

#include <algorithm>
#include <utility>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

struct LastMap {
  int64_t step = 0;
  // Null if no step makes the field.
  std::shared_ptr<const BoundMap> map;
};

absl::StatusOr<LastMap> LastMapOf(const std::vector<MapStep>& steps,
                                  ElementSpec spec, const std::string& field) {
  LastMap last;
  for (int64_t step = 0; step < std::ssize(steps); ++step) {
    MF_ASSIGN_OR_RETURN(const MapChain chain, steps[step].Bind(spec));
    for (const auto& map : chain) {
      if (FindField(map->results->spec(), field).ok()) last = {step, map};
    }
    spec = chain.back()->output->spec();
  }
  return last;
}

absl::StatusOr<NodePtr> ReplaceFrom(const NodePtr& node,
                                    const std::string& field, Replacer replace,
                                    bool for_operator, size_t& least_rank) {
  StagePtr stage = node->stage();
  if (const std::vector<MapStep>* all = stage->map_steps()) {
    const NodePtr& input = node->inputs()[0];
    MF_ASSIGN_OR_RETURN(const LastMap last,
                        LastMapOf(*all, input->properties().spec, field));
    if (last.map != nullptr) {
      MF_ASSIGN_OR_RETURN(const std::optional<Replacement> replacement,
                          replace((*all)[last.step], *last.map));
      if (!replacement) return nullptr;
      least_rank = replacement->least_rank;
      std::vector<MapStep> steps = *all;
      steps.insert(steps.erase(steps.begin() + last.step),
                   replacement->steps.begin(), replacement->steps.end());
      if (steps.empty()) return input;
      return node->With(MakeMapStage(std::move(steps)), {input});
    }
  } else if (const Traits traits = node->traits();
             !(traits.passes_fields || node->is(StageKind::kSelect)) ||
             node->is(StageKind::kCache) ||
             std::ranges::count(traits.reads, field) > 0) {
    stage = for_operator ? stage->ForDeviceOperator(*node, field) : nullptr;
    if (stage == nullptr) return nullptr;
  }
  MF_ASSIGN_OR_RETURN(
      const NodePtr input,
      ReplaceFrom(node->inputs()[0], field, replace, for_operator, least_rank));
  // An unbatch takes an axis away.
  if (input == nullptr || FieldOf(*node, field).shape.size() < least_rank) {
    return nullptr;
  }
  return node->With(std::move(stage), {input});
}

}  // namespace

absl::StatusOr<NodePtr> ReplaceLastFunction(const NodePtr& root,
                                            const std::string& field,
                                            Replacer replace,
                                            bool for_operator) {
  size_t least_rank = 0;
  MF_ASSIGN_OR_RETURN(
      const NodePtr replaced,
      ReplaceFrom(root, field, replace, for_operator, least_rank));
  // The replicas share out the first axis.
  return FieldOf(*root, field).shape.size() > least_rank ? replaced : nullptr;
}

const FieldSpec& FieldOf(const Node& node, const std::string& field) {
  const ElementSpec& spec = node.properties().spec;
  return spec[*FindField(spec, field)];
}

}  // namespace mirrorfeed::internal
