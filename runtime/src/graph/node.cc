#include "runtime/src/graph/node.h"

#include <utility>

#include "base/src/errors.h"
#include "runtime/src/graph/cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Cursors and tables recurse through the stages, on a thread's ordinary stack.
constexpr int kMostStages = 256;

}  // namespace

absl::StatusOr<NodePtr> Node::Make(StagePtr stage, std::vector<NodePtr> inputs,
                                   int number) {
  if (number > kMostStages) {
    return InvalidArgument("a pipeline has at most ", kMostStages, " stages");
  }
  auto node = std::make_shared<Node>();
  node->label_ = Concat("stage ", number, ", ", stage->name(), "(",
                        stage->arguments(), ")");
  MF_ASSIGN_OR_RETURN(node->properties_,
                      Within(node->label_, stage->Infer(inputs)));
  Properties& properties = node->properties_;
  MF_RETURN_IF_ERROR(Within(node->label_, ValidateSpec(properties.spec)));
  if (IsKnown(properties.spec)) properties.largest = properties.spec;
  node->stage_ = std::move(stage);
  node->inputs_ = std::move(inputs);
  node->number_ = number;
  return node;
}

std::unique_ptr<Cursor> Node::MakeCursor(RunContext& context) const {
  return stage_->MakeCursor(*this, context);
}

Dataset StartWith(StagePtr source) {
  return Dataset(Node::Make(std::move(source), {}, 1));
}

Dataset Extend(const Dataset& input, StagePtr stage) {
  if (!input.node().ok()) return input;
  const NodePtr& last = *input.node();
  return Dataset(Node::Make(std::move(stage), {last}, last->number() + 1));
}

std::vector<const Node*> Lineage(const Node& last) {
  std::vector<const Node*> nodes;
  if (!last.inputs().empty()) nodes = Lineage(*last.inputs()[0]);
  nodes.push_back(&last);
  return nodes;
}

}  // namespace internal

ElementSpec Dataset::element_spec() const {
  return node_.ok() ? (*node_)->properties().spec : ElementSpec();
}

int64_t Dataset::cardinality() const {
  return node_.ok() ? (*node_)->properties().cardinality : kUnknownCardinality;
}

}  // namespace mirrorfeed
