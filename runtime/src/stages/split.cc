#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/stages/filter.h"
#include "runtime/src/stages/split_groups.h"
#include "runtime/src/stages/split_selection.h"
#include "runtime/src/tables/selection.h"

namespace mirrorfeed {
namespace internal {
namespace {

class SplitCursor final : public ChainedCursor {
 public:
  SplitCursor(const Node& node, RunContext& context, SelectionPtr selection,
              const FailuresByPosition& failures)
      : ChainedCursor(node, context),
        selection_(std::move(selection)),
        failures_(failures) {
    Track({{&position_}});
  }

  void Open() override {
    position_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    // Other parts' elements come along, so take few unless they cost nothing.
    const Properties& properties = input_properties();
    const bool is_free =
        out == nullptr || (properties.random_access && !properties.holds_bytes);
    const int64_t reach =
        is_free ? kUnbounded : context().MaxBlockSize(properties);
    int64_t done = 0;
    while (done < count) {
      const int64_t before = selection_->CountBefore(position_);
      const int64_t first = selection_->At(before);
      const int64_t gap = first - position_;
      AdvanceResult skipping = Pass(gap, nullptr);
      if (skipping.count < gap || first == kUnbounded)
        return {done, std::move(skipping.status)};

      const int64_t wanted = std::min(
          count - done,
          selection_->CountBefore(SaturatingAdd(first, reach)) - before);
      const int64_t span = selection_->At(before + wanted - 1) + 1 - first;
      Block all;
      AdvanceResult part = Pass(span, out != nullptr ? &all : nullptr);
      if (out != nullptr) {
        if (!failures_.empty()) all = WithFailures(all, first);
        const absl::Status status =
            AppendKept(SelectFrom(all, first, selection_), span / wanted,
                       properties, *context().memory, *out);
        if (!status.ok()) return {done, status};
      }
      done += selection_->CountBefore(first + part.count) - before;
      if (part.count < span) return {done, std::move(part.status)};
    }
    return {done};
  }

 private:
  // A damaged record is an error in a stream, and a row in an index. It has a
  // position in both, so that both split alike.
  AdvanceResult Pass(int64_t count, Block* out) {
    AdvanceResult progress = input().Advance(count, out);
    position_ += progress.count + (progress.status.ok() ? 0 : 1);
    return progress;
  }

  Block WithFailures(const Block& elements, int64_t first) const {
    Block out;
    for (auto failure = failures_.lower_bound(first);
         failure != failures_.end() && failure->first - first < elements.size();
         ++failure) {
      out.Append(elements, out.size(), failure->first - first - out.size());
      out.Append(FailedElements(node().properties().spec, 1, failure->second));
    }
    out.Append(elements, out.size(), elements.size() - out.size());
    return out;
  }

  const SelectionPtr selection_;
  const FailuresByPosition& failures_;
  int64_t position_ = 0;
};

// A stage at or before `last` after which positions differ between passes, runs
// or workers, or are several for one element. Null if there is none.
const Node* FindMovedPositions(const Node& last) {
  return FindNodeOrInner(last, [](const Node& node) {
    const Traits traits = node.traits();
    // As a filter that may look at what a random function has made.
    const bool reads_draws =
        !traits.reads.empty() && node.properties().remembers_passes;
    return (traits.shuffling && !traits.shuffling->is_fixed()) || reads_draws ||
           traits.shards || traits.draws_with_replacement ||
           (node.is(StageKind::kRepeat) && !node.stage()->is_noop());
  });
}

absl::Status CheckSplitsByPosition(const Node& input) {
  if (const Node* obstacle = FindMovedPositions(input)) {
    return InvalidArgument("the parts would overlap, because of ",
                           obstacle->label(), "; put the split before that");
  }
  const Node* const source = FindNodeOrInner(input, [](const Node& node) {
    return !node.traits().overlapping_field.empty();
  });
  if (source == nullptr) return absl::OkStatus();
  const std::string field = source->traits().overlapping_field;
  return InvalidArgument(
      "the parts would share values, because the windows of field '", field,
      "' overlap; to keep each trajectory in one part, split right after ",
      source->label(), " with `by: ", field, "`");
}

// What the user wrote, for people and for saved states.
struct SplitCall {
  std::string text;
  StageId id;
};

// Keeps the elements at some positions.
class SplitStage final : public Stage {
 public:
  SplitStage(SplitCall call, absl::StatusOr<SelectionPtr> selection,
             FailuresByPosition failures = {})
      : call_(std::move(call)),
        selection_(std::move(selection)),
        failures_(std::move(failures)) {}

  std::string name() const override { return "Split"; }
  std::string arguments() const override { return call_.text; }

  StageId id() const override { return call_.id; }
  StageKind kind() const override { return StageKind::kSplit; }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .outputs_positions = true,
            .evaluates = Evaluates::kNothing};
  }

  std::optional<int64_t> CountBefore(const Node& /*node*/, size_t /*input*/,
                                     int64_t position) const override {
    return (*selection_)->CountBefore(position);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_RETURN_IF_ERROR(selection_.status());
    Properties properties = inputs[0]->properties();
    int64_t& count = properties.cardinality;
    if (IsCount(count)) count = (*selection_)->CountBefore(count);
    if (!IsCount(count) || count > kMaxListedRows || !failures_.empty())
      properties.provenance.reset();
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<SplitCursor>(node, context, *selection_, failures_);
  }

 private:
  SplitCall call_;
  absl::StatusOr<SelectionPtr> selection_;
  FailuresByPosition failures_;
};

// Keeps the elements of some groups. It is a filter, until it is indexed.
class GroupSplitStage final : public Stage {
 public:
  GroupSplitStage(SplitCall call, std::string field, PartOfGroups groups)
      : call_(std::move(call)),
        field_(std::move(field)),
        groups_(std::move(groups)),
        filter_(MakeFilterStage(IsInPart(groups_), field_)) {}

  std::string name() const override { return "Split"; }
  std::string arguments() const override { return call_.text; }

  StageId id() const override { return call_.id; }
  StageKind kind() const override { return StageKind::kSplit; }
  Keeps keeps() const override { return {.provenance = true}; }

  Traits traits(const Node& node) const override {
    return filter_->traits(node);
  }

  // An index that `enumerate` has added is only a position.
  absl::Status CheckUse(Inputs inputs) const override {
    std::string field = field_;
    const std::vector<const Node*> earlier = Lineage(*inputs[0]);
    for (const Node* node : std::views::reverse(earlier)) {
      if (node->inputs().empty()) break;
      if (node->traits().outputs_positions &&
          !FindField(node->inputs()[0]->properties().spec, field).ok())
        return CheckSplitsByPosition(*node);
      field = node->stage()->OriginOf(*node, field);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    return filter_->Infer(inputs);
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return filter_->MakeCursor(node, context);
  }

  absl::StatusOr<StagePtr> Indexed(Inputs inputs, bool trial) const override {
    const Node& input = *inputs[0];
    if (!input.properties().random_access || FindMovedPositions(input))
      return nullptr;
    if (trial) return std::make_shared<SplitStage>(call_, groups_.part);
    FailuresByPosition failures;
    absl::StatusOr<SelectionPtr> selection =
        SelectGroups(input, field_, groups_, failures);
    return std::make_shared<SplitStage>(call_, std::move(selection),
                                        std::move(failures));
  }

 private:
  SplitCall call_;
  std::string field_;
  PartOfGroups groups_;
  StagePtr filter_;
};

// The most that an element of `node` has been through.
uint32_t SplitsInARow(const Node& node) {
  const NodePtr inner = node.inner_example();
  uint32_t most = 0;
  for (const NodePtr& input : node.inputs())
    most = std::max(most, SplitsInARow(*input));
  if (inner != nullptr) most += SplitsInARow(*inner);
  return most + (node.is(StageKind::kSplit) ? 1 : 0);
}

StagePtr MakeSplitStage(const Node& input,
                        const std::map<std::string, double>& parts,
                        const std::string& take,
                        const std::optional<std::string>& by) {
  SplitCall call = {take + " of", {"Split", {{"take", take}}}};
  for (const auto& [name, weight] : parts) {
    call.text += Concat(" ", name, ":", NumberText(weight));
    call.id.arguments.emplace_back("part", name);
    call.id.arguments.emplace_back("weight", NumberText(weight));
  }
  if (by) {
    call.text += ", by " + *by;
    call.id.arguments.emplace_back("by", *by);
  }
  const auto keeping = [&](absl::StatusOr<SelectionPtr> selection) {
    return std::make_shared<SplitStage>(call, std::move(selection));
  };
  const auto part = SplitSelection::Make(parts, take);
  if (!part.ok()) return keeping(part.status());
  if (!by) {
    const absl::Status use = CheckSplitsByPosition(input);
    return use.ok() ? keeping(*part) : keeping(use);
  }
  if (const ArrayDef* windows =
          input.source() != nullptr ? input.source()->windows(*by) : nullptr)
    return keeping(SelectTrajectories(*windows, **part));
  return std::make_shared<GroupSplitStage>(
      call, *by, PartOfGroups{*part, SplitsInARow(input)});
}

}  // namespace
}  // namespace internal

Dataset Dataset::Split(const std::map<std::string, double>& parts,
                       const std::string& take,
                       const SplitOptions& options) const {
  if (!node_.ok()) return *this;
  return AppendStage(
      *this, internal::MakeSplitStage(**node_, parts, take, options.by));
}

}  // namespace mirrorfeed
