#include "runtime/interface/graph/node.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/feed_context.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Cursors and tables recurse through the stages, on a thread's ordinary stack.
constexpr int kMaxStages = 256;
// A dataset that is used twice runs twice, so a short program can make many.
constexpr int kMaxStagesInAllBranches = 65536;

// Whether its elements are all their bytes, with no strings or dynamic tensors.
bool IsDirect(const Properties& properties) {
  return properties.largest && !IsIndirect(*properties.largest);
}

int64_t BytesOfLast(const Block& block, int64_t count) {
  int64_t bytes = 0;
  block.ForEachPart(
      block.size() - count, count,
      [&](const Segment& segment, const RowOrder& rows) {
        bytes = SaturatingAdd(
            bytes, SaturatingMultiply(rows.count,
                                      segment.table->layout().total_bytes()));
      });
  return bytes;
}

// Lets the profile, and the report of a stall, name the stage.
class NamedCursor final : public Cursor {
 public:
  NamedCursor(const Node& node, std::unique_ptr<Cursor> cursor)
      : label_(node.label()),
        meter_(FeedContext::MeterFor(label_)),
        counts_bytes_(IsDirect(node.properties())),
        cursor_(std::move(cursor)) {}

  void Open() override { cursor_->Open(); }

  AdvanceResult Advance(int64_t count, Block* out) override {
    TraceScope advancing(label_, meter_);
    AdvanceResult progress = cursor_->Advance(count, out);
    if (out != nullptr) {
      advancing.Count(progress.count,
                      counts_bytes_ ? BytesOfLast(*out, progress.count) : 0);
    }
    return progress;
  }

  absl::Status Drain() override { return cursor_->Drain(); }
  void Save(State& state) const override { cursor_->Save(state); }

  absl::Status Restore(StateReader& state) override {
    const TraceScope restoring(label_, meter_);
    return cursor_->Restore(state);
  }

  std::vector<int64_t> BlendInputCounts(int64_t unread) const override {
    return cursor_->BlendInputCounts(unread);
  }

 private:
  const std::string& label_;
  const Meter meter_;
  const bool counts_bytes_;
  const std::unique_ptr<Cursor> cursor_;
};

std::string LabelOf(int number, const Stage& stage,
                    const std::string& arguments) {
  return Concat("stage ", number, ", ", stage.name(), "(", arguments, ")");
}

Dataset Join(StagePtr stage, std::vector<NodePtr> inputs,
             std::span<const Dataset> branches) {
  const int number = inputs.empty() ? 1 : inputs[0]->number() + 1;
  const int ordinal = inputs.empty()
                          ? 1
                          : inputs[0]->ordinal() +
                                (inputs[0]->is(StageKind::kPrefetch) ? 0 : 1);
  for (const Dataset& branch : branches) {
    if (!branch.node().ok()) return branch;
    inputs.push_back(*branch.node());
  }
  if (const absl::Status use = stage->CheckUse(inputs); !use.ok())
    return Dataset(Annotate(LabelOf(number, *stage, stage->arguments()), use));
  return Dataset(Node::Make(std::move(stage), std::move(inputs), number, "",
                            number - ordinal));
}

}  // namespace

absl::StatusOr<Properties> MergeProperties(Inputs inputs) {
  Properties either = inputs[0]->properties();
  for (const NodePtr& node : inputs) {
    const Properties& input = node->properties();
    MF_ASSIGN_OR_RETURN(either.spec, CommonSpec(either.spec, input.spec));
    Inherit(input, either);
    if (either.batch_size != input.batch_size) either.batch_size.reset();
    if (!input.largest) either.largest.reset();
    if (!either.largest) continue;
    for (FieldSpec& field : *either.largest) {
      const Shape& other =
          std::ranges::find(*input.largest, field.name, &FieldSpec::name)
              ->shape;
      std::ranges::transform(field.shape, other, field.shape.begin(),
                             std::ranges::max);
    }
  }
  return either;
}

absl::StatusOr<NodePtr> Node::Make(StagePtr stage, std::vector<NodePtr> inputs,
                                   int number, std::string variables,
                                   int prefetches_before) {
  auto node = std::make_shared<Node>();
  for (const NodePtr& input : inputs) {
    node->depth_ = std::max(node->depth_, input->depth_ + 1);
    node->size_ += input->size_;
    if (node->depth_ > kMaxStages || node->size_ > kMaxStagesInAllBranches) {
      return InvalidArgument("a pipeline has at most ", kMaxStages,
                             " stages in a row, and ", kMaxStagesInAllBranches,
                             " in all its branches");
    }
  }
  node->stage_ = std::move(stage);
  node->variables_ = std::move(variables);
  node->label_ = LabelOf(number, *node->stage_, node->arguments());
  MF_ASSIGN_OR_RETURN(node->properties_,
                      Annotate(node->label_, node->stage_->Infer(inputs)));
  Properties& properties = node->properties_;
  MF_RETURN_IF_ERROR(Annotate(node->label_, ValidateSpec(properties.spec)));
  const Stage::Keeps keeps = node->stage_->keeps();
  properties.random_access &= keeps.random_access;
  if (!keeps.provenance) properties.provenance.reset();
  if (properties.largest && !IsKnown(*properties.largest))
    properties.largest.reset();
  if (properties.cardinality != kUnknownCardinality)
    properties.may_be_endless = properties.cardinality == kInfinite;
  if (IsKnown(properties.spec)) properties.largest = properties.spec;
  std::erase_if(properties.padding, [&](const auto& entry) {
    const auto field =
        std::ranges::find(properties.spec, entry.first, &FieldSpec::name);
    return field == properties.spec.end() || field->dtype != entry.second.dtype;
  });
  node->inputs_ = std::move(inputs);
  node->number_ = number;
  node->prefetches_before_ = prefetches_before;
  return node;
}

std::unique_ptr<Cursor> Node::MakeCursor(RunContext& context) const {
  // So a saved state is the same whether or not a rewrite removes the stage.
  if (stage_->is_noop()) return inputs_[0]->MakeCursor(context);
  return std::make_unique<NamedCursor>(*this,
                                       stage_->MakeCursor(*this, context));
}

Dataset MakeSource(StagePtr source, std::span<const Dataset> branches) {
  return Join(std::move(source), {}, branches);
}

Dataset AppendStage(const Dataset& input, StagePtr stage,
                    std::span<const Dataset> branches) {
  if (!input.node().ok()) return input;
  return Join(std::move(stage), {*input.node()}, branches);
}

std::string Node::arguments() const {
  return stage_->arguments() +
         (variables_.empty() ? "" : ", from " + variables_);
}

Dataset WithVariables(const Dataset& data, std::string variables) {
  if (!data.node().ok()) return data;
  const Node& last = **data.node();
  return Dataset(Node::Make(last.stage(), last.inputs(), last.number(),
                            std::move(variables),
                            last.number() - last.ordinal()));
}

const Node* FindNode(const Node& last,
                     absl::FunctionRef<bool(const Node&)> test) {
  for (const NodePtr& input : last.inputs()) {
    if (const Node* found = FindNode(*input, test)) return found;
  }
  return test(last) ? &last : nullptr;
}

const Node* FindNodeOrInner(const Node& last,
                            absl::FunctionRef<bool(const Node&)> test) {
  const Node* inner = nullptr;
  const Node* const outer = FindNode(last, [&](const Node& node) {
    if (const NodePtr example = node.inner_example())
      inner = FindNodeOrInner(*example, test);
    return inner != nullptr || test(node);
  });
  return inner != nullptr ? inner : outer;
}

void ForEachNode(const Node& last, absl::FunctionRef<void(const Node&)> visit) {
  for (const NodePtr& input : last.inputs()) ForEachNode(*input, visit);
  visit(last);
}

absl::StatusOr<NodePtr> BottomUp(
    const NodePtr& last,
    absl::FunctionRef<absl::StatusOr<NodePtr>(const NodePtr&)> change) {
  std::vector<NodePtr> inputs = last->inputs();
  for (NodePtr& input : inputs) {
    MF_ASSIGN_OR_RETURN(input, BottomUp(input, change));
  }
  if (inputs == last->inputs()) return change(last);
  MF_ASSIGN_OR_RETURN(const NodePtr rejoined,
                      last->With(last->stage(), std::move(inputs)));
  return change(rejoined);
}

std::vector<const Node*> Lineage(const Node& last) {
  std::vector<const Node*> nodes;
  if (last.has_main_input()) nodes = Lineage(*last.inputs()[0]);
  nodes.push_back(&last);
  return nodes;
}

std::vector<NodePtr> Branches(const Node& node) {
  std::vector<NodePtr> branches(
      node.inputs().begin() + (node.has_main_input() ? 1 : 0),
      node.inputs().end());
  if (NodePtr example = node.inner_example())
    branches.push_back(std::move(example));
  return branches;
}

}  // namespace internal

ElementSpec Dataset::element_spec() const {
  return node_.ok() ? (*node_)->properties().spec : ElementSpec();
}

int64_t Dataset::cardinality() const {
  return node_.ok() ? (*node_)->properties().cardinality : kUnknownCardinality;
}

}  // namespace mirrorfeed
