// The immutable graph behind a Dataset. A Stage is what the user asked for; a
// Node is a stage joined to its inputs, with what follows from that.

#ifndef MIRRORFEED_RUNTIME_GRAPH_NODE_H_
#define MIRRORFEED_RUNTIME_GRAPH_NODE_H_

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/properties.h"
#include "runtime/interface/graph/stage.h"
#include "runtime/interface/graph/traits.h"

namespace mirrorfeed::internal {

class Node {
 public:
  // `number` is the stage's place in what the user wrote, from 1. Rewrites keep
  // it, so that errors still point there.
  static absl::StatusOr<NodePtr> Make(StagePtr stage,
                                      std::vector<NodePtr> inputs, int number,
                                      std::string variables = "",
                                      int prefetches_before = 0);

  // A node in the place of this one.
  absl::StatusOr<NodePtr> With(StagePtr stage,
                               std::vector<NodePtr> inputs) const {
    return Make(std::move(stage), std::move(inputs), number_, variables_,
                prefetches_before_);
  }

  const StagePtr& stage() const { return stage_; }
  const std::vector<NodePtr>& inputs() const { return inputs_; }
  const Properties& properties() const { return properties_; }
  int number() const { return number_; }
  // Whether its first input is the stage before it. A source has no inputs, and
  // those of a zip or a blend are all branches.
  bool has_main_input() const { return number_ > 1; }
  // `number` without the prefetch stages before it, which must change no
  // result.
  int ordinal() const { return number_ - prefetches_before_; }
  // What its arguments came from, if they were not known when it was written.
  const std::string& variables() const { return variables_; }
  bool is(StageKind kind) const { return stage_->kind() == kind; }
  Traits traits() const { return stage_->traits(*this); }
  // Null unless its stage is a SourceStage.
  const SourceStage* source() const { return stage_->as_source(); }
  // Null unless its stage is a NestedStage.
  NodePtr inner_example() const {
    const NestedStage* const nested = stage_->as_nested();
    return nested != nullptr ? nested->example() : nullptr;
  }
  // Its stage's, with the variables.
  std::string arguments() const;

  // Such as "stage 3, Batch(4096)".
  const std::string& label() const { return label_; }

  std::unique_ptr<Cursor> MakeCursor(RunContext& context) const;

 private:
  StagePtr stage_;
  std::vector<NodePtr> inputs_;
  Properties properties_;
  int number_ = 0;
  int prefetches_before_ = 0;
  std::string variables_;
  int depth_ = 1;
  int size_ = 1;
  std::string label_;
};

// The properties of a stage that takes each element from any of its inputs.
// Fields are in the first input's order. The caller must set the cardinality.
absl::StatusOr<Properties> MergeProperties(Inputs inputs);

// A source may have `branches` as its inputs, and a stage may have them after
// `input`.
Dataset MakeSource(StagePtr source, std::span<const Dataset> branches = {});
Dataset AppendStage(const Dataset& input, StagePtr stage,
                    std::span<const Dataset> branches = {});

// `data`, whose last stage has its arguments from `variables`, such as
// "$count".
Dataset WithVariables(const Dataset& data, std::string variables);

// The first node of `last`'s graph that passes the test, inputs first; or null.
const Node* FindNode(const Node& last,
                     absl::FunctionRef<bool(const Node&)> test);

// The same, but it looks at the examples of inner pipelines too.
const Node* FindNodeOrInner(const Node& last,
                            absl::FunctionRef<bool(const Node&)> test);

// Visits them all, in that order.
void ForEachNode(const Node& last, absl::FunctionRef<void(const Node&)> visit);

// Builds the graph again in that order, with `change(node)` in each node's
// place.
absl::StatusOr<NodePtr> BottomUp(
    const NodePtr& last,
    absl::FunctionRef<absl::StatusOr<NodePtr>(const NodePtr&)> change);

// The nodes that lead to `last`, the source first, without their branches.
std::vector<const Node*> Lineage(const Node& last);
// The last nodes of its branches, and its stage's example.
std::vector<NodePtr> Branches(const Node& node);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_NODE_H_
