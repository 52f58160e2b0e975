#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/graph/lookahead.h"
#include "runtime/src/stages/buckets.h"
#include "runtime/src/stages/padding.h"

namespace mirrorfeed {
namespace internal {
namespace {

struct Bucketing {
  std::string field;
  std::vector<int64_t> boundaries;
  std::vector<int64_t> batch_sizes;
  PaddedBatchOptions options;
};

class BucketCursor final : public Cursor {
 public:
  BucketCursor(const Node& node, RunContext& context,
               const Bucketing& bucketing)
      : properties_(node.inputs()[0]->properties()),
        context_(context),
        bucketing_(bucketing),
        key_(*FindField(properties_.spec, bucketing.field)),
        padder_(*BatchPadder::Make(properties_.spec, bucketing.options)),
        input_(*node.inputs()[0], context,
               [this](const Block& read) { return Measure(read); }),
        buckets_(bucketing.batch_sizes.size()) {}

  void Open() override {
    for (Bucket& bucket : buckets_) bucket.Reset(0);
    snapshot_ = nullptr;
    events_ = leftovers_ = 0;
    input_ended_ = false;
    input_.Open();
  }

  Progress Advance(int64_t count, Block* out) override {
    input_.set_reach(
        SaturatingMultiply(count, std::ranges::max(bucketing_.batch_sizes)));
    Block members;
    std::vector<int64_t> sizes;
    Progress progress;
    for (; progress.count < count; ++progress.count) {
      const absl::StatusOr<Bucket*> ready = NextBatch();
      progress.status = ready.status();
      if (ready.value_or(nullptr) == nullptr) break;
      if (out != nullptr) sizes.push_back((*ready)->size());
      (*ready)->MoveTo(out != nullptr ? &members : nullptr);
    }
    const absl::StatusOr<Block> measured =
        EvaluateShapes(members, properties_.workload, context_);
    if (!measured.ok()) return {0, measured.status()};
    for (int64_t first = 0; const int64_t size : sizes) {
      padder_.AppendBatch(*measured, std::exchange(first, first + size), size,
                          *out);
    }
    return progress;
  }

  absl::Status Drain() override { return input_.Drain(); }

  void Save(State& state) const override {
    const BucketSnapshot now = TakeSnapshot();
    const BucketSnapshot* oldest = &now;
    for (const Bucket& bucket : buckets_) {
      if (bucket.snapshot() != nullptr &&
          bucket.snapshot()->events <= oldest->events)
        oldest = bucket.snapshot();
    }
    state.Write(oldest->input);
    for (const int64_t held : oldest->held) state.Write(held);
    state.Write(events_ - oldest->events);
    state.Write(errors_ - oldest->errors);
    state.Write(input_ended_ ? 1 : 0);
    state.Write(leftovers_);
  }

  absl::Status Restore(StateReader& state) override {
    StateReader snapshot = state.ReadNested();
    MF_RETURN_IF_ERROR(input_.Restore(snapshot));
    for (Bucket& bucket : buckets_) bucket.Reset(state.ReadInt());
    snapshot_ = nullptr;
    events_ = 0;
    input_ended_ = false;
    const int64_t events = state.ReadInt();
    KnownErrors known(state.ReadInt());
    const int64_t last = state.ReadInt() != 0 ? kUnbounded : events;
    while (events_ < last && !input_ended_) {
      const absl::StatusOr<Bucket*> full = SortUntil(last);
      MF_RETURN_IF_ERROR(known.Meet(full.status()));
      if (full.value_or(nullptr) != nullptr) (*full)->Reset(0);
    }
    leftovers_ = state.ReadInt();
    for (Bucket& gone : std::span(buckets_).first(leftovers_)) gone.Reset(0);
    return known.CheckAllMet();
  }

 private:
  static constexpr int64_t kEventsPerSnapshot = 512;
  static constexpr int64_t kEventsPerCompaction = 4096;

  // Evaluates no more than it takes to tell each element's bucket.
  absl::StatusOr<Block> Measure(const Block& read) {
    const auto is_needed = [this](const FieldSpec& field) {
      return field.name == bucketing_.field &&
             (field.shape.empty() || IsDynamic(field.shape));
    };
    MF_ASSIGN_OR_RETURN(
        Block measured,
        Evaluate(read, is_needed, properties_.workload, context_));
    lengths_.resize(measured.size());
    int64_t* length = lengths_.data();
    for (const Segment& segment : measured.segments()) {
      const FieldSpec& key = segment.table->layout().spec()[key_];
      if (!key.shape.empty()) {
        const FieldDims dims(segment, key_);
        for (int64_t i = 0; i < segment.size(); ++i) length[i] = dims[i][0];
      } else if (FailureOf(*segment.table).ok()) {
        ApplyOp({.from = key.dtype, .to = DType::kInt64},
                segment.table->Peek(key_, segment.rows), segment.size(),
                reinterpret_cast<std::byte*>(length));
      }
      length += segment.size();
    }
    return measured;
  }

  // Null at the end.
  absl::StatusOr<Bucket*> NextBatch() {
    if (!input_ended_) {
      MF_ASSIGN_OR_RETURN(Bucket* const full, SortUntil(kUnbounded));
      if (full != nullptr) return full;
    }
    while (!bucketing_.options.drop_remainder &&
           leftovers_ < std::ssize(buckets_)) {
      if (Bucket& bucket = buckets_[leftovers_++]; bucket.size() > 0)
        return &bucket;
    }
    return nullptr;
  }

  // Returns the first bucket to fill before the event `last`, or else null.
  absl::StatusOr<Bucket*> SortUntil(int64_t last) {
    Bucket* full = nullptr;
    while (full == nullptr && events_ < last && !input_ended_) {
      if (snapshot_ == nullptr ||
          events_ - snapshot_->events >= kEventsPerSnapshot)
        snapshot_ = std::make_shared<BucketSnapshot>(TakeSnapshot());
      if (events_ % kEventsPerCompaction == 0) {
        for (Bucket& bucket : buckets_)
          MF_RETURN_IF_ERROR(bucket.Compact(*context_.memory));
      }
      absl::Status failure;
      const Progress progress =
          input_.Take(1, [&](const Segment& segment, const RowOrder& rows) {
            failure = FailureOf(*segment.table);
            if (failure.ok())
              full = Sort(segment.table, rows[0], lengths_[input_.served()]);
          });
      input_ended_ = progress.count == 0 && progress.status.ok();
      if (!input_ended_) ++events_;
      if (!progress.status.ok() || !failure.ok()) ++errors_;
      MF_RETURN_IF_ERROR(progress.status);
      MF_RETURN_IF_ERROR(failure);
    }
    return full;
  }

  // Returns the element's bucket if that is now full.
  Bucket* Sort(const TablePtr& table, int64_t row, int64_t length) {
    const auto number =
        std::ranges::upper_bound(bucketing_.boundaries, length) -
        bucketing_.boundaries.begin();
    Bucket& bucket = buckets_[number];
    bucket.Add(table, row, snapshot_);
    return bucket.size() == bucketing_.batch_sizes[number] ? &bucket : nullptr;
  }

  BucketSnapshot TakeSnapshot() const {
    BucketSnapshot snapshot = {.events = events_, .errors = errors_};
    input_.Save(snapshot.input);
    for (const Bucket& bucket : buckets_)
      snapshot.held.push_back(bucket.size());
    return snapshot;
  }

  const Properties& properties_;  // The input's.
  RunContext& context_;
  const Bucketing& bucketing_;
  const size_t key_;
  const BatchPadder padder_;
  Lookahead input_;
  std::vector<int64_t> lengths_;  // Of what `input_` has read.
  std::vector<Bucket> buckets_;
  std::shared_ptr<const BucketSnapshot> snapshot_;
  int64_t events_ = 0;
  int64_t errors_ = 0;
  bool input_ended_ = false;
  int64_t leftovers_ = 0;  // The buckets that have been emptied since then.
};

class BucketStage final : public Stage {
 public:
  explicit BucketStage(Bucketing bucketing)
      : bucketing_(std::move(bucketing)) {}

  std::string name() const override { return "BucketByLength"; }
  std::string arguments() const override {
    return Concat(bucketing_.field, " at [",
                  absl::StrJoin(bucketing_.boundaries, ", "), "], batches of [",
                  absl::StrJoin(bucketing_.batch_sizes, ", "), "]",
                  bucketing_.options.drop_remainder ? ", drop_remainder" : "",
                  BatchPadder::Describe(bucketing_.options));
  }

  Traits traits(const Node& /*node*/) const override {
    return {.goes_by_position = true,
            .evaluates = Concat("field '", bucketing_.field,
                                "', and those whose shapes vary")};
  }
  std::string OriginOf(const Node& /*node*/,
                       const std::string& field) const override {
    return BatchPadder::OriginOf(bucketing_.options, field);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    MF_RETURN_IF_ERROR(Check(properties.spec));
    MF_ASSIGN_OR_RETURN(const BatchPadder padder,
                        BatchPadder::Make(properties.spec, bucketing_.options));
    properties.spec = StackedSpec(padder.row_spec(), kUnknownDim);
    properties.largest = StackedSpec(padder.row_spec(),
                                     std::ranges::max(bucketing_.batch_sizes));
    if (properties.cardinality > 0)
      properties.cardinality = kUnknownCardinality;
    properties.batch_size.reset();
    properties.is_batch = true;
    padder.AddPaddingValues(properties);
    MarkEvaluated(properties);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<BucketCursor>(node, context, bucketing_);
  }

 private:
  absl::Status Check(const ElementSpec& spec) const {
    const auto& [field, boundaries, sizes, options] = bucketing_;
    MF_ASSIGN_OR_RETURN(const size_t key, FindField(spec, field));
    if (spec[key].shape.empty() && !IsInteger(spec[key].dtype)) {
      return InvalidArgument("field ", spec[key],
                             " has no length, and is no integer");
    }
    if (std::ranges::adjacent_find(boundaries, std::greater_equal()) !=
        boundaries.end()) {
      return InvalidArgument(
          "each boundary must be greater than the one before");
    }
    if (sizes.size() != boundaries.size() + 1 || std::ranges::min(sizes) < 1) {
      return InvalidArgument("batch_sizes needs ", boundaries.size() + 1,
                             " entries, one for each bucket, of at least 1");
    }
    return absl::OkStatus();
  }

  Bucketing bucketing_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::BucketByLength(std::string field,
                                std::vector<int64_t> boundaries,
                                std::vector<int64_t> batch_sizes,
                                PaddedBatchOptions options) const {
  return Extend(*this,
                std::make_shared<internal::BucketStage>(internal::Bucketing{
                    std::move(field), std::move(boundaries),
                    std::move(batch_sizes), std::move(options)}));
}

}  // namespace mirrorfeed
