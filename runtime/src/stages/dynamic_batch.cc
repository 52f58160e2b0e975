#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <queue>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/tables/batch_table.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/graph/measured_input.h"
#include "runtime/src/stages/ragged_rows.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed {
namespace internal {
namespace {

// What a batch may cost, in the units of MeasuredInput.
struct BatchBudget {
  size_t field;
  int64_t limit;
};

struct ReplicaAssignment {
  // The first replica's rows come first.
  std::vector<int64_t> rows;
  std::vector<int64_t> share_ends;
};

// The costliest row that is left goes to the replica that has the least. So
// two shares differ by at most one row's cost, and as a rule by a small one's.
ReplicaAssignment AssignByCost(std::span<const int64_t> costs,
                               int64_t replicas) {
  ReplicaAssignment assignment = {std::vector<int64_t>(costs.size()),
                                  std::vector<int64_t>(replicas)};
  std::iota(assignment.rows.begin(), assignment.rows.end(), 0);
  std::ranges::sort(assignment.rows, {},
                    [&](int64_t row) { return std::pair(-costs[row], row); });
  using Load = std::pair<int64_t, int64_t>;  // A cost, and whose it is.
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int64_t replica = 0; replica < replicas; ++replica)
    loads.emplace(0, replica);
  std::vector<int64_t> owners(costs.size());
  for (const int64_t row : assignment.rows) {
    const auto [load, replica] = loads.top();
    loads.pop();
    loads.emplace(load + costs[row], replica);
    ++assignment.share_ends[owners[row] = replica];
  }
  std::vector<int64_t>& next = assignment.share_ends;
  std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
  for (int64_t row = 0; row < std::ssize(costs); ++row)
    assignment.rows[next[owners[row]]++] = row;
  return assignment;
}

// See Stage::ForReplicas.
ReplicaAssignment AssignInParts(std::span<const int64_t> costs,
                                int64_t replicas, int64_t parts) {
  if (parts == 1) return AssignByCost(costs, replicas);
  const ReplicaAssignment outer = AssignByCost(costs, parts);
  ReplicaAssignment assignment;
  for (int64_t first = 0; const int64_t end : outer.share_ends) {
    std::vector<int64_t> own;
    for (int64_t i = first; i < end; ++i) own.push_back(costs[outer.rows[i]]);
    const ReplicaAssignment inner = AssignByCost(own, replicas);
    for (const int64_t i : inner.rows)
      assignment.rows.push_back(outer.rows[first + i]);
    for (const int64_t i : inner.share_ends)
      assignment.share_ends.push_back(first + i);
    first = end;
  }
  return assignment;
}

class DynamicBatchCursor final : public Cursor {
 public:
  DynamicBatchCursor(const Node& node, RunContext& context,
                     const BatchBudget& budget, int64_t replicas, int64_t parts,
                     FieldSelector evaluates)
      : node_(node),
        budget_(budget),
        replicas_(replicas),
        parts_(parts),
        rows_(node),
        input_(node, context, {{budget.field}, std::move(evaluates)}) {}

  void Open() override { input_.Open(); }

  AdvanceResult Advance(int64_t count, Block* out) override {
    for (int64_t done = 0; done < count; ++done) {
      input_.Expect(SaturatingMultiply(count - done, budget_.limit));
      Block members;
      // An error loses the batch that it falls in.
      absl::Status status = TakeBatch(members);
      if (!status.ok() || members.size() == 0) return {done, std::move(status)};
      if (out != nullptr) out->Append({Batch(members), RowOrder::Run(0, 1)});
    }
    return {count};
  }

  absl::Status Drain() override { return input_.Drain(); }
  void Save(State& state) const override { input_.Save(state); }
  absl::Status Restore(StateReader& state) override {
    return input_.Restore(state);
  }
  std::vector<int64_t> BlendInputCounts(int64_t /*unread*/) const override {
    return input_.BlendInputCounts();
  }

 private:
  absl::Status TakeBatch(Block& members) {
    costs_.clear();
    for (int64_t left = budget_.limit; left > 0;) {
      MF_ASSIGN_OR_RETURN(const MeasuredInput::Run run, input_.Peek());
      int64_t element = run.first;
      for (; element < run.end; ++element) {
        // An empty one costs something, or a batch of them would have no end.
        const int64_t cost = std::max<int64_t>(run.read->LengthOf(element), 1);
        if (cost > left) break;
        left -= costs_.emplace_back(cost);
      }
      if (costs_.empty() && run.first < run.end) {
        input_.Take(1);
        return TooLarge(*run.read, element);
      }
      if (element == run.first) break;
      members.Append(run.read->elements, run.first, element - run.first);
      input_.Take(element - run.first);
    }
    return absl::OkStatus();
  }

  absl::Status TooLarge(const Measured& read, int64_t element) const {
    const std::string place = read.elements.SourceLocation(element);
    return DataLoss(node_.label(), ": ", place.empty() ? "an element" : place,
                    " alone is over the budget; raise that, or filter or cut "
                    "such elements");
  }

  TablePtr Batch(const Block& members) const {
    const LayoutPtr layout = rows_.BatchLayout(members.size());
    if (replicas_ * parts_ == 1)
      return MakeBatchTable(layout, rows_.AsDynamic(members));
    ReplicaAssignment assignment = AssignInParts(costs_, replicas_, parts_);
    Block assigned;
    AppendAt(rows_.AsDynamic(members), assignment.rows, assigned);
    return MakeBatchTable(layout, std::move(assigned),
                          std::move(assignment.share_ends));
  }

  const Node& node_;
  const BatchBudget budget_;
  const int64_t replicas_;
  const int64_t parts_;
  const RaggedRows rows_;
  MeasuredInput input_;
  std::vector<int64_t> costs_;  // Of the last batch's members.
};

class DynamicBatchStage final : public Stage {
 public:
  explicit DynamicBatchStage(DynamicBatchOptions options)
      : options_(std::move(options)) {}

  std::string name() const override { return "DynamicBatch"; }
  std::string arguments() const override {
    return Concat(options_.max_seconds
                      ? NumberText(*options_.max_seconds) + " seconds"
                      : Concat(options_.max_tokens.value_or(0), " tokens"),
                  options_.field ? " of " + *options_.field : "",
                  options_.sample_rate
                      ? Concat(" at ", *options_.sample_rate, " Hz")
                      : "");
  }

  StageId id() const override {
    return {"DynamicBatch",
            {{"max_tokens", options_.max_tokens.value_or(0)},
             {"max_seconds", NumberText(options_.max_seconds.value_or(0))},
             {"sample_rate", options_.sample_rate.value_or(0)},
             {"field", options_.field.value_or("")}}};
  }

  SavedStage AsSaved(const StageId& saved) const override {
    const auto tokens = saved.NumbersOf<int64_t>("max_tokens");
    const auto seconds = saved.NumbersOf<double>("max_seconds");
    if (saved == id() || tokens.size() != 1 || seconds.size() != 1) return {};
    auto then = std::make_shared<DynamicBatchStage>(*this);
    if (options_.max_tokens) then->options_.max_tokens = tokens[0];
    if (options_.max_seconds) then->options_.max_seconds = seconds[0];
    return {then,
            [now = std::make_shared<DynamicBatchStage>(*this)](
                int64_t /*given*/) { return now; },
            /*resizes_batches=*/true};
  }

  StagePtr ForReplicas(int64_t replicas, int64_t parts) const override {
    auto stage = std::make_shared<DynamicBatchStage>(*this);
    stage->replicas_ = replicas;
    stage->parts_ = parts;
    return stage;
  }

  Traits traits(const Node& node) const override {
    return {.evaluates = RowsIf(!ReadsOnlyLengths(*node.inputs()[0])),
            .evaluated_part = "the field that it counts"};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_RETURN_IF_ERROR(BudgetFor(inputs[0]->properties().spec).status());
    MF_ASSIGN_OR_RETURN(Properties properties,
                        RaggedRows::Infer(inputs[0]->properties()));
    properties.spec = StackedSpec(properties.spec, kUnknownDim);
    properties.largest.reset();
    if (properties.cardinality > 0)
      properties.cardinality = kUnknownCardinality;
    properties.batch_size.reset();
    properties.is_batch = true;
    properties.may_fail = true;
    if (!ReadsOnlyLengths(*inputs[0])) MarkEvaluated(properties);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    const Node& input = *node.inputs()[0];
    const BatchBudget budget = *BudgetFor(input.properties().spec);
    FieldSelector evaluates;
    if (!ReadsOnlyLengths(input)) {
      evaluates = [name = input.properties().spec[budget.field].name](
                      const Table& /*table*/, const FieldSpec& field) {
        return field.name == name;
      };
    }
    return std::make_unique<DynamicBatchCursor>(node, context, budget,
                                                replicas_, parts_, evaluates);
  }

 private:
  bool ReadsOnlyLengths(const Node& input) const {
    const ElementSpec& spec = input.properties().spec;
    return HasIndexedLengths(input) && !spec[*FieldIn(spec)].shape.empty();
  }

  absl::StatusOr<size_t> FieldIn(const ElementSpec& spec) const {
    if (options_.field) return FindField(spec, *options_.field);
    const auto varies = [](const FieldSpec& field) {
      return IsDynamic(field.shape);
    };
    if (std::ranges::count_if(spec, varies) == 1)
      return std::ranges::find_if(spec, varies) - spec.begin();
    return InvalidArgument("give the `field` to count, one of ", spec);
  }

  absl::StatusOr<BatchBudget> BudgetFor(const ElementSpec& spec) const {
    const auto& [tokens, seconds, rate, name] = options_;
    MF_ASSIGN_OR_RETURN(const size_t field, FieldIn(spec));
    if (tokens.has_value() == seconds.has_value())
      return InvalidArgument("give either max_tokens or max_seconds");
    const FieldSpec& counted = spec[field];
    const bool is_count = !counted.shape.empty() || IsInteger(counted.dtype);
    const bool is_duration = counted.shape.empty() &&
                             counted.dtype >= DType::kFloat16 &&
                             counted.dtype <= DType::kFloat64;
    if (!is_count && !is_duration)
      return InvalidArgument("field ", counted,
                             " is no list, count or duration");
    if (is_duration && (tokens || rate))
      return InvalidArgument("field ", counted,
                             " is a duration, so give just max_seconds");
    if (is_count && seconds.has_value() != rate.has_value())
      return InvalidArgument("field ", counted,
                             " gives a count, so max_seconds needs a "
                             "sample_rate, and max_tokens needs none");
    const double limit =
        tokens ? static_cast<double>(*tokens)
               : seconds.value_or(0) * (rate ? static_cast<double>(*rate)
                                             : MeasuredInput::kUnitsPerSecond);
    if (std::isnan(limit) || limit < 1 || limit > 0x1p46 ||
        rate.value_or(1) < 1)
      return InvalidArgument("the budget must be positive, and at most 2^46");
    return BatchBudget{field, std::llround(limit)};
  }

  DynamicBatchOptions options_;
  int64_t replicas_ = 1;
  int64_t parts_ = 1;
};

}  // namespace
}  // namespace internal

Dataset Dataset::DynamicBatch(DynamicBatchOptions options) const {
  return AppendStage(
      *this, std::make_shared<internal::DynamicBatchStage>(std::move(options)));
}

}  // namespace mirrorfeed
