#ifndef MIRRORFEED_RUNTIME_INTERFACE_GRAPH_SAVED_GRAPH_H_
#define MIRRORFEED_RUNTIME_INTERFACE_GRAPH_SAVED_GRAPH_H_

#include <cstdint>
#include <map>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/stage_id.h"

namespace mirrorfeed::internal {

// A dataset as it was when a state was saved, as far as a restore may change
// it: see Stage::AsSaved. The state is restored on this graph, and the changes
// begin where that leaves each stage.
class SavedGraph {
 public:
  // `saved` are Fingerprint::Stages. Without `may_resize`, batches keep the
  // sizes that `root` gives them.
  static absl::StatusOr<SavedGraph> Find(const NodePtr& root,
                                         std::span<const StageId> saved,
                                         bool may_resize);

  const NodePtr& root() const { return root_; }
  // If not, the run goes on with root().
  bool is_changed() const { return !changes_.empty(); }
  // A batch size has changed where it may not, so root() has the new one.
  bool has_fixed_size() const { return has_fixed_size_; }

  // The graph that goes on, given how many elements each stage has given.
  absl::StatusOr<NodePtr> Successor(
      absl::FunctionRef<int64_t(const Stage&)> given_by) const;

 private:
  absl::StatusOr<NodePtr> Rebuild(const NodePtr& node, bool may_resize,
                                  std::span<const StageId>& saved);

  NodePtr root_;
  std::map<const Stage*, SavedStage> changes_;
  bool has_fixed_size_ = false;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_INTERFACE_GRAPH_SAVED_GRAPH_H_
