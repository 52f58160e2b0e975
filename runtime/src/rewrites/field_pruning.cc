#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/rewrites/rewrite.h"
#include "runtime/interface/stages/map.h"

namespace mirrorfeed::internal {
namespace {

using FieldNames = std::vector<std::string>;

FieldNames NamesOf(std::span<const FieldSpec> spec) {
  FieldNames names;
  for (const FieldSpec& field : spec) names.push_back(field.name);
  return names;
}

// The fields of `spec` that are in either list, in its order.
FieldNames Among(const ElementSpec& spec, const FieldNames& some,
                 const FieldNames& more = {}) {
  FieldNames names = NamesOf(spec);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::count(some, name) + std::ranges::count(more, name) == 0;
  });
  return names;
}

// A field that nobody asks a table for is never computed anyway. This spares
// the work of stages that compute or keep all the fields that they have.
class Pruner {
 public:
  explicit Pruner(RewriteLog& changes) : changes_(changes) {}

  bool has_spared_work() const { return has_spared_work_; }

  // `node`, with just the `wanted` fields, in that order.
  absl::StatusOr<NodePtr> Prune(const NodePtr& node, const FieldNames& wanted) {
    MF_ASSIGN_OR_RETURN(NodePtr narrowed, Narrow(*node, wanted));
    if (NamesOf(narrowed->properties().spec) == wanted) return narrowed;
    return Dataset(std::move(narrowed)).Select(wanted).node();
  }

 private:
  // `node`, with at least those.
  absl::StatusOr<NodePtr> Narrow(const Node& node, const FieldNames& wanted) {
    const Traits traits = node.traits();
    if (node.is(StageKind::kSelect)) return Prune(node.inputs()[0], wanted);
    if (const std::vector<MapStep>* steps = node.stage()->map_steps())
      return NarrowMap(node, steps->front(), wanted);
    std::vector<NodePtr> inputs = node.inputs();
    for (NodePtr& input : inputs) {
      const ElementSpec& spec = input->properties().spec;
      const FieldNames needed = traits.passes_fields
                                    ? Among(spec, wanted, traits.reads)
                                    : NamesOf(spec);
      if (traits.evaluates != Evaluates::kNothing &&
          needed.size() < spec.size())
        Add(node, "gets only the fields ", absl::StrJoin(needed, ", "));
      MF_ASSIGN_OR_RETURN(input, Prune(input, needed));
    }
    return node.With(node.stage(), std::move(inputs));
  }

  absl::StatusOr<NodePtr> NarrowMap(const Node& node, MapStep step,
                                    const FieldNames& wanted) {
    const NodePtr& input = node.inputs()[0];
    const ElementSpec& given = input->properties().spec;
    FieldNames reads;
    if (const FunctionDef& function = *step.function;
        !function.per_field || step.options.field) {
      MF_ASSIGN_OR_RETURN(const MapChain chain, step.Bind(given));
      const BoundMap& map = *chain[0];
      const FieldNames results = Among(map.results->spec(), wanted);
      if (results.empty() && function.pure) {
        Add(node, "is removed");
        return Prune(input, wanted);
      }
      if (function.narrowed != nullptr &&
          results.size() < map.results->field_count()) {
        Add(node, "makes only ", absl::StrJoin(results, ", "));
        step.function = function.narrowed(results).def();
      }
      reads =
          NamesOf(std::span(map.input->spec()).subspan(map.first, map.reads));
    }
    MF_ASSIGN_OR_RETURN(NodePtr pruned,
                        Prune(input, Among(given, wanted, reads)));
    return node.With(MakeMapStage({std::move(step)}), {std::move(pruned)});
  }

  template <typename... Words>
  void Add(const Node& node, const Words&... words) {
    changes_.Add(node, words...,
                 ", so that no field is computed that nobody reads");
    has_spared_work_ = true;
  }

  RewriteLog& changes_;
  bool has_spared_work_ = false;
};

}  // namespace

absl::StatusOr<NodePtr> PruneFields(const NodePtr& node, RewriteLog& changes) {
  if (FindNode(*node, [](const Node& each) {
        return each.is(StageKind::kSelect);
      }) == nullptr)
    return node;
  Pruner pruner(changes);
  MF_ASSIGN_OR_RETURN(NodePtr pruned,
                      pruner.Prune(node, NamesOf(node->properties().spec)));
  return pruner.has_spared_work() ? pruned : node;
}

}  // namespace mirrorfeed::internal
