#include "runtime/interface/graph/saved_graph.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Those that a fingerprint has of it.
size_t CountStages(const Node& last) {
  size_t count = 0;
  ForEachNode(last, [&count](const Node& node) {
    count += node.is(StageKind::kPrefetch) ? 0 : 1;
    if (const NodePtr example = node.inner_example())
      count += CountStages(*example);
  });
  return count;
}

// Whether it hands on batches in their order, and never goes back to one.
bool PassesBatchesOn(const Node& node) {
  if (node.inputs().size() != 1 || node.inner_example() != nullptr ||
      !node.inputs()[0]->properties().is_batch || !node.properties().is_batch)
    return false;
  const Traits traits = node.traits();
  return !traits.shuffling && !traits.shards && !node.is(StageKind::kCache) &&
         !node.is(StageKind::kSplit) && !node.is(StageKind::kBlend) &&
         node.properties().batch_size ==
             node.inputs()[0]->properties().batch_size &&
         (traits.is_per_element || node.is(StageKind::kRepeat) ||
          traits.selects_by_position || traits.outputs_positions ||
          traits.seeds_by_position || node.stage()->map_steps() != nullptr);
}

}  // namespace

absl::StatusOr<SavedGraph> SavedGraph::Find(const NodePtr& root,
                                            std::span<const StageId> saved,
                                            bool may_resize) {
  SavedGraph graph;
  graph.root_ = root;
  if (saved.size() != CountStages(*root)) return graph;
  MF_ASSIGN_OR_RETURN(graph.root_, graph.Rebuild(root, may_resize, saved));
  return graph;
}

// It takes the ids in a fingerprint's order: the stages before a node, its own,
// those of its branches, and those of its example.
absl::StatusOr<NodePtr> SavedGraph::Rebuild(const NodePtr& node,
                                            bool may_resize,
                                            std::span<const StageId>& saved) {
  std::vector<NodePtr> inputs = node->inputs();
  const size_t first_branch = node->has_main_input() ? 1 : 0;
  if (first_branch > 0) {
    MF_ASSIGN_OR_RETURN(
        inputs[0],
        Rebuild(inputs[0], may_resize && PassesBatchesOn(*node), saved));
  }
  StagePtr stage = node->stage();
  if (!node->is(StageKind::kPrefetch)) {
    SavedStage then = saved[0].kind == stage->id().kind
                          ? stage->AsSaved(saved[0])
                          : SavedStage();
    saved = saved.subspan(1);
    if (then.resizes_batches && !may_resize) {
      has_fixed_size_ = true;
    } else if (then.stage != nullptr) {
      stage = then.stage;
      if (then.successor != nullptr) changes_[stage.get()] = std::move(then);
    }
  }
  for (NodePtr& branch : std::span(inputs).subspan(first_branch)) {
    MF_ASSIGN_OR_RETURN(branch, Rebuild(branch, /*may_resize=*/false, saved));
  }
  if (const NodePtr example = node->inner_example())
    saved = saved.subspan(CountStages(*example));
  if (stage == node->stage() && inputs == node->inputs()) return node;
  return node->With(std::move(stage), std::move(inputs));
}

absl::StatusOr<NodePtr> SavedGraph::Successor(
    absl::FunctionRef<int64_t(const Stage&)> given_by) const {
  return BottomUp(root_, [&](const NodePtr& node) -> absl::StatusOr<NodePtr> {
    const auto change = changes_.find(node->stage().get());
    if (change == changes_.end()) return node;
    return node->With(change->second.successor(given_by(*node->stage())),
                      node->inputs());
  });
}

}  // namespace mirrorfeed::internal
