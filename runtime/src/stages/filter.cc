#include "runtime/src/stages/filter.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/graph/backlog_cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/functions/callable_state.h"
#include "runtime/src/functions/map_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Records a predicate's state along with its input's, so that a replay finds
// the predicate as it was.
class PredicateStateCursor final : public ChainedCursor {
 public:
  PredicateStateCursor(const Node& node, RunContext& context,
                       std::unique_ptr<Cursor> input,
                       const FunctionDef& predicate)
      : ChainedCursor(node, context, std::move(input)), predicate_(predicate) {}

  void Save(State& state) const override {
    input().Save(state);
    if (!predicate_.pure) SaveCallable(predicate_, node().label(), this, state);
  }

  absl::Status Restore(StateReader& state) override {
    MF_RETURN_IF_ERROR(input().Restore(state));
    return predicate_.pure ? absl::OkStatus()
                           : RestoreCallable(predicate_, node().label(), state);
  }

 private:
  const FunctionDef& predicate_;
};

// Whether what the predicate reads is kept, instead of being computed again.
bool KeepsArguments(const FunctionDef& predicate, const Properties& input) {
  return input.workload.costly || !predicate.pure;
}

// The input, with what the predicate reads computed if that is to be kept.
std::unique_ptr<Cursor> ArgumentsCursor(
    const Node& node, RunContext& context, const FunctionDef& predicate,
    const std::optional<std::string>& field) {
  FieldSelector arguments;
  if (KeepsArguments(predicate, node.inputs()[0]->properties())) {
    arguments = [&field](const Table& /*table*/, const FieldSpec& each) {
      return !field || each.name == *field;
    };
  }
  return std::make_unique<PredicateStateCursor>(
      node, context, EvaluatedInput(node, context, std::move(arguments)),
      predicate);
}

// Its input gives each element's verdict, and TakeInputs the elements.
class FilterCursor final : public BacklogCursor {
 public:
  FilterCursor(const Node& node, RunContext& context,
               const FunctionDef& predicate,
               const std::optional<std::string>& field)
      : BacklogCursor(
            node, context,
            std::make_unique<EvaluatingCursor>(
                node.label(), *node.inputs()[0],
                ArgumentsCursor(node, context, predicate, field), context,
                EvaluatingCursor::Options{
                    .fields =
                        [this](const Table& /*table*/, const FieldSpec& each) {
                          return each.name == verdict_name_;
                        },
                    .workload = Workload{.costly = predicate.costly,
                                         .in_order = !predicate.pure},
                    .derive =
                        std::bind_front(&FilterCursor::WithVerdicts, this),
                    .keeps_inputs = true})),
        predicate_(predicate),
        binder_(node.label(), predicate, field, /*is_vectorized=*/true) {}

  absl::Status Drain() override {
    return !predicate_.pure && IsRestorable(predicate_)
               ? Advance(kUnbounded, nullptr).status
               : input().Drain();
  }

 private:
  int64_t InputsFor(int64_t count) override {
    return std::min(count, context().MaxBlockSize(node().properties()));
  }

  absl::StatusOr<Block> Prepare(const Block& verdicts) override {
    const Block elements = static_cast<EvaluatingCursor&>(input()).TakeInputs();
    Block kept;
    int64_t first = 0;
    for (const Segment& judged : verdicts.segments()) {
      Keep(elements, std::exchange(first, first + judged.size()), judged, kept);
    }
    Block backlog;
    MF_RETURN_IF_ERROR(
        AppendKept(kept, elements.size() / std::max<int64_t>(kept.size(), 1),
                   node().properties(), *context().memory, backlog));
    return backlog;
  }

  // Whether such an element would count is unknown, so its error cannot wait.
  AdvanceResult Serve(const Segment& entries, Block* out) override {
    if (absl::Status failure = FailureOf(*entries.table); !failure.ok())
      return {0, std::move(failure)};
    if (out != nullptr) out->Append(entries);
    return {entries.size()};
  }

  // The elements with the predicate's result in place of its arguments.
  Block WithVerdicts(const Block& elements) {
    Block verdicts;
    verdicts.AppendThrough(elements, [this](const TablePtr& table) {
      const absl::StatusOr<MapChain>& chain = binder_.Bind(*table);
      if (!chain.ok())
        return FailedElements(table->layout().spec(), 0, chain.status()).table;
      verdict_ = chain->front()->first;
      verdict_name_ = chain->front()->results->spec()[0].name;
      return MakeMapTable(chain->front(), table);
    });
    return verdicts;
  }

  // For the elements from `first` on, which `judged` has judged.
  void Keep(const Block& elements, int64_t first, const Segment& judged,
            Block& kept) const {
    if (absl::Status failure = FailureOf(*judged.table); !failure.ok()) {
      return kept.Append(FailedElements(node().properties().spec, judged.size(),
                                        std::move(failure)));
    }
    const auto* keeps = reinterpret_cast<const uint8_t*>(
        judged.table->Peek(verdict_, judged.rows));
    elements.ForEachPart(
        first, judged.size(),
        [&](const Segment& segment, const RowOrder& rows) {
          std::vector<int64_t> list(rows.count);
          rows.Expand(list.data());
          size_t count = 0;
          for (const int64_t row : list) {
            list[count] = row;
            count += *keeps++ != 0 ? 1 : 0;
          }
          list.resize(count);
          kept.Append(Segment::List(segment.table, std::move(list)));
        });
  }

  const FunctionDef& predicate_;
  CachedBinder binder_;
  size_t verdict_ = 0;
  std::string verdict_name_;
};

class FilterStage final : public Stage {
 public:
  FilterStage(std::shared_ptr<const FunctionDef> predicate,
              std::optional<std::string> field)
      : predicate_(std::move(predicate)), field_(std::move(field)) {}

  std::string name() const override { return "Filter"; }
  std::string arguments() const override {
    return predicate_->name + (field_ ? " on " + *field_ : "");
  }

  StageId id() const override {
    StageId id = {"Filter", {{"fn", predicate_->id()}}};
    if (field_) id.arguments.emplace_back("field", *field_);
    return id;
  }
  Keeps keeps() const override { return {.provenance = true}; }

  Traits traits(const Node& node) const override {
    Traits traits = {.passes_fields = true,
                     .is_per_element = predicate_->pure,
                     .evaluated_part = field_ ? Concat("field '", *field_, "'")
                                              : "all fields"};
    if (predicate_->is_users) traits.callable_is_pure = predicate_->pure;
    for (const FieldSpec& field : node.properties().spec) {
      if (!field_ || field.name == *field_) traits.reads.push_back(field.name);
    }
    return traits;
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    if (predicate_->seed)
      return InvalidArgument(
          "a predicate cannot be random; have a map make a field for it to "
          "test");
    MF_ASSIGN_OR_RETURN(
        const MapChain chain,
        BindMap(*predicate_, field_, Layout::Make(properties.spec), ""));
    if (chain.size() > 1)
      return InvalidArgument(
          "the elements have several fields, so `field` must name one of ",
          properties.spec);
    const ElementSpec& result = chain[0]->results->spec();
    if (result.size() != 1 || result[0].dtype != DType::kBool ||
        !result[0].shape.empty()) {
      return InvalidArgument(
          "a predicate must give one bool scalar, and this one gives ", result);
    }
    if (KeepsArguments(*predicate_, properties)) {
      MarkEvaluated(properties);
      if (!field_ || properties.spec.size() == 1) properties.workload = {};
    }
    if (properties.cardinality > 0)
      properties.cardinality = kUnknownCardinality;
    properties.random_access = false;
    properties.remembers_passes |= !predicate_->pure;
    properties.has_side_effects |= !predicate_->pure;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<FilterCursor>(node, context, *predicate_, field_);
  }

 private:
  std::shared_ptr<const FunctionDef> predicate_;
  std::optional<std::string> field_;
};

}  // namespace

StagePtr MakeFilterStage(const Function& predicate,
                         std::optional<std::string> field) {
  return std::make_shared<FilterStage>(predicate.def(), std::move(field));
}

}  // namespace internal

Dataset Dataset::Filter(const Function& predicate,
                        FilterOptions options) const {
  if (options.field == internal::kAllFields) options.field.reset();
  return AppendStage(
      *this, internal::MakeFilterStage(predicate, std::move(options.field)));
}

}  // namespace mirrorfeed
