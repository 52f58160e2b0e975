#include "mirrorfeed/stats.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/standalone_run.h"
#include "runtime/interface/rewrites/optimize.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/stats/describe.h"
#include "runtime/src/stats/moments.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr int64_t kMaxStatsPositions = int64_t{1} << 20;
constexpr int64_t kMaxStatsThreads = 4096;
// The values that are held at a time. Sums round by where those end, so this
// follows from neither the threads nor the budget.
constexpr int64_t kStatsBlockBytes = int64_t{16} << 20;

// Strings count too, since a later stage may turn them into numbers.
bool AddsPadding(const Node& node) {
  return node.traits().pads &&
         std::ranges::any_of(
             node.inputs()[0]->properties().spec,
             [](const FieldSpec& field) { return !field.shape.is_known(); });
}

// The rows of `data`, with no padding.
absl::StatusOr<Dataset> UnpaddedRows(const Dataset& data) {
  MF_ASSIGN_OR_RETURN(NodePtr last, data.node());
  // There is one worker.
  MF_ASSIGN_OR_RETURN(
      last, BottomUp(last, [](const NodePtr& node) -> absl::StatusOr<NodePtr> {
        return node->is(StageKind::kShardHint) ? node->inputs()[0] : node;
      }));
  while (last->is(StageKind::kPrefetch)) last = NodePtr(last->inputs()[0]);
  Dataset rows = last->traits().pads           ? Dataset(last->inputs()[0])
                 : last->properties().is_batch ? Dataset(last).Unbatch()
                                               : Dataset(last);
  MF_RETURN_IF_ERROR(rows.status());
  if (const Node* padding = FindNodeOrInner(**rows.node(), AddsPadding)) {
    return InvalidArgument("the padding of ", padding->label(),
                           " would be counted; make that the last stage, or "
                           "use ragged_batch");
  }
  return rows;
}

// Gathers the moments of one field.
class FieldTally {
 public:
  static absl::StatusOr<FieldTally> Make(const FieldSpec& field,
                                         std::optional<int64_t> axis) {
    if (field.dtype == DType::kString)
      return InvalidArgument("field ", field, " does not hold numbers");
    if (!axis) return FieldTally(field, std::nullopt, 1);
    const int64_t rank = std::ssize(field.shape);
    if (*axis < -rank || *axis >= rank)
      return InvalidArgument("a row of field ", field, " has no axis ", *axis);
    const int64_t from_end = *axis - (*axis < 0 ? 0 : rank);
    const int64_t length = field.shape[rank + from_end];
    if (length < 1 || length > kMaxStatsPositions) {
      return InvalidArgument("axis ", *axis, " of field ", field,
                             " must have one length, from 1 to ",
                             kMaxStatsPositions);
    }
    return FieldTally(field, from_end, length);
  }

  const std::string& name() const { return field_.name; }
  bool has_axis() const { return axis_.has_value(); }

  // The field is stored in `rows`. Returns the bytes of its values.
  int64_t Add(const Block& rows, Executor& executor) {
    std::vector<ValueRun> runs;
    for (const Segment& segment : rows.segments()) {
      const ElementSpec& spec = segment.table->layout().spec();
      const size_t field = *FindField(spec, name());
      ListRuns(segment.table->Peek(field, segment.rows), spec[field].shape,
               segment.size(), runs);
    }
    Accumulate(field_.dtype, runs, executor, channels_);
    int64_t values = 0;
    for (const ValueRun& run : runs) values += run.count;
    return values * DTypeSize(field_.dtype);
  }

  FieldStats Result() const {
    FieldStats stats = {.field = field_, .axis = axis_};
    for (const Moments& each : channels_) {
      const auto add = [&each](std::vector<double>& list, double value) {
        list.push_back(
            each.count > 0 ? value : std::numeric_limits<double>::quiet_NaN());
      };
      stats.count.push_back(each.count);
      stats.non_finite.push_back(each.non_finite);
      add(stats.mean, each.real_origin + each.real_offset);
      if (IsComplex(field_.dtype))
        add(stats.imaginary_mean,
            each.imaginary_origin + each.imaginary_offset);
      add(stats.deviation,
          std::sqrt(each.squares / static_cast<double>(each.count)));
      add(stats.min, each.min);
      add(stats.max, each.max);
    }
    return stats;
  }

 private:
  FieldTally(FieldSpec field, std::optional<int64_t> axis, int64_t length)
      : field_(std::move(field)), axis_(axis), channels_(length) {}

  // For `count` tensors of those dimensions, as a table lays them out.
  void ListRuns(const std::byte* bytes, Dims dims, int64_t count,
                std::vector<ValueRun>& runs) const {
    const int64_t size = count * FieldBytes(field_.dtype, dims);
    if (size == 0) return;
    if (HoldsDynamicTensors(dims)) {
      for (const DynamicTensor& tensor :
           std::span(AsDynamicTensors(bytes), size / sizeof(DynamicTensor)))
        ListRuns(tensor.bytes(), tensor.dims(), 1, runs);
      return;
    }
    runs.push_back({bytes, size / DTypeSize(field_.dtype),
                    axis_ ? Shape(dims.last(-*axis_ - 1)).value_count() : 1});
  }

  FieldSpec field_;
  std::optional<int64_t> axis_;
  std::vector<Moments> channels_;
};

absl::StatusOr<std::vector<FieldTally>> TalliesFor(
    const ElementSpec& spec, const StatsOptions& options) {
  if (options.axis && HasRagged(spec))
    return InvalidArgument("the rows are ragged batches; unbatch them first");
  std::vector<FieldTally> tallies;
  for (const std::string& name : options.fields) {
    MF_ASSIGN_OR_RETURN(const size_t field, FindField(spec, name));
    MF_ASSIGN_OR_RETURN(FieldTally tally,
                        FieldTally::Make(spec[field], options.axis));
    tallies.push_back(std::move(tally));
  }
  if (!tallies.empty()) return tallies;
  absl::Status lacks_axis;
  for (const FieldSpec& field : spec) {
    if (field.dtype == DType::kString) continue;
    absl::StatusOr<FieldTally> tally = FieldTally::Make(field, options.axis);
    lacks_axis.Update(tally.status());
    tallies.push_back(tally.ok() ? *std::move(tally)
                                 : *FieldTally::Make(field, std::nullopt));
  }
  if (tallies.empty())
    return InvalidArgument("none of the fields holds numbers: ", spec);
  if (std::ranges::none_of(tallies, &FieldTally::has_axis))
    MF_RETURN_IF_ERROR(lacks_axis);
  return tallies;
}

// Returns the number of rows.
absl::StatusOr<int64_t> TallyRows(const Node& rows, int64_t max_rows,
                                  RunContext& context,
                                  std::vector<FieldTally>& tallies) {
  const FieldSelector is_tallied = [&](const Table& /*table*/,
                                       const FieldSpec& field) {
    return std::ranges::count(tallies, field.name, &FieldTally::name) > 0;
  };
  MF_RETURN_IF_ERROR(context.CheckStop());
  const std::unique_ptr<Cursor> cursor = rows.MakeCursor(context);
  cursor->Open();
  int64_t total = 0;
  for (int64_t size = 1; total < max_rows;) {
    const int64_t asked = std::min(size, max_rows - total);
    Block block;
    const AdvanceResult progress = cursor->Advance(asked, &block);
    MF_ASSIGN_OR_RETURN(block, Evaluate(block, is_tallied,
                                        rows.properties().workload, context));
    for (const Segment& segment : block.segments())
      MF_RETURN_IF_ERROR(FailureOf(*segment.table));
    MF_RETURN_IF_ERROR(progress.status);
    int64_t bytes = 0;
    for (FieldTally& tally : tallies)
      bytes += tally.Add(block, *context.executor);
    total += progress.count;
    if (progress.count < asked) break;
    size = std::min({4 * size, CeilDivide(kStatsBlockBytes, bytes / asked + 1),
                     context.MaxBlockSize(rows.properties())});
  }
  MF_RETURN_IF_ERROR(context.files->CheckMapped());
  return total;
}

absl::Status CheckStatsOptions(const StatsOptions& options, const Node& rows) {
  if (options.threads != kAuto &&
      (options.threads < 1 || options.threads > kMaxStatsThreads))
    return InvalidArgument("threads must be auto or from 1 to ",
                           kMaxStatsThreads, ", got ", options.threads);
  if (options.memory_budget != kAuto && options.memory_budget < 1)
    return InvalidArgument("memory_budget must be auto or at least 1");
  if (options.max_rows.value_or(1) < 1)
    return InvalidArgument("max_rows must be at least 1, got ",
                           *options.max_rows);
  if (options.max_rows || !rows.properties().may_be_endless)
    return absl::OkStatus();
  return InvalidArgument(
      "the pipeline may never end; give `max_rows` (--max-rows), or leave out "
      "its repeat");
}

absl::StatusOr<Stats> StatsOfFirstPass(const Dataset& data,
                                       const StatsOptions& options) {
  MF_ASSIGN_OR_RETURN(const Dataset rows, UnpaddedRows(data));
  MF_RETURN_IF_ERROR(CheckStatsOptions(options, **rows.node()));
  MF_ASSIGN_OR_RETURN(std::vector<FieldTally> tallies,
                      TalliesFor(rows.element_spec(), options));
  // An assert_next speaks of the pipeline as it is written, so that comes
  // first.
  MF_ASSIGN_OR_RETURN(const Optimized whole, Optimize(*data.node(), {}));
  MF_ASSIGN_OR_RETURN(const Dataset optimized,
                      UnpaddedRows(Dataset(whole.root)));

  StandaloneRun run(options.threads, options.memory_budget, options.stop);
  RunContext& context = run.context();
  Stats stats;
  MF_ASSIGN_OR_RETURN(
      stats.rows,
      TallyRows(**optimized.node(), options.max_rows.value_or(kUnbounded),
                context, tallies));
  stats.skipped = std::move(context.skipped);
  for (const FieldTally& tally : tallies) {
    FieldStats& field = stats.fields.emplace_back(tally.Result());
    field.normalize = NormalizeStageText(field, rows);
  }
  return stats;
}

}  // namespace
}  // namespace internal

absl::StatusOr<Stats> ComputeStats(const Dataset& data,
                                   const StatsOptions& options) {
  return internal::CatchExceptions(
      [&] { return internal::StatsOfFirstPass(data, options); });
}

}  // namespace mirrorfeed
