#include "runtime/src/stages/bucket_cursor.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "base/interface/arithmetic.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/graph/lookahead.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/stages/buckets.h"
#include "runtime/src/stages/padding.h"

namespace mirrorfeed::internal {
namespace {

// About how many events a restore of `input` may replay by itself.
int64_t RestoreCostOf(const Node& input) {
  int64_t events = 4096;
  ForEachNode(input, [&events](const Node& node) {
    if (const int64_t window = node.traits().shuffle_window;
        window != kUnbounded)
      events = SaturatingAdd(events, SaturatingMultiply(window, 2));
  });
  return events;
}

// Its saved state lists the spans of the input in which the waiting elements
// came, so one that has waited long does not make a restore replay all since.
class BucketCursor final : public Cursor {
 public:
  BucketCursor(const Node& node, RunContext& context,
               const Bucketing& bucketing)
      : label_(node.label()),
        properties_(node.inputs()[0]->properties()),
        context_(context),
        bucketing_(bucketing),
        key_(*FindField(properties_.spec, bucketing.field)),
        padder_(*BatchPadder::Make(properties_, bucketing.options)),
        restore_cost_(RestoreCostOf(*node.inputs()[0])),
        input_(
            *node.inputs()[0], context,
            // No more than it takes to tell each element's bucket.
            EvaluatedInput(
                node, context,
                [&bucketing](const Table& /*table*/, const FieldSpec& field) {
                  return field.name == bucketing.field &&
                         (field.shape.empty() || IsDynamic(field.shape));
                }),
            [this](const Block& read) { return Measure(read); }),
        buckets_(bucketing.batch_sizes.size()) {}

  void Open() override {
    for (Bucket& bucket : buckets_) bucket.Reset(0);
    interval_ = nullptr;
    events_ = {};
    leftovers_ = 0;
    input_ended_ = false;
    input_.Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    input_.set_reach(
        SaturatingMultiply(count, std::ranges::max(bucketing_.batch_sizes)));
    Block members;
    std::vector<int64_t> sizes;
    AdvanceResult progress;
    for (; progress.count < count; ++progress.count) {
      const absl::StatusOr<Bucket*> ready = NextBatch();
      progress.status = ready.status();
      if (ready.value_or(nullptr) == nullptr) break;
      if (out != nullptr) sizes.push_back((*ready)->size());
      (*ready)->MoveTo(out != nullptr ? &members : nullptr);
    }
    const absl::StatusOr<Block> measured = EvaluateOtherShapes(members);
    if (!measured.ok()) return {0, measured.status()};
    for (int64_t first = 0; const int64_t size : sizes) {
      padder_.AppendBatch(*measured, std::exchange(first, first + size), size,
                          *out);
    }
    return progress;
  }

  absl::Status Drain() override { return input_.Drain(); }

  std::vector<int64_t> BlendInputCounts(int64_t /*unread*/) const override {
    return input_.BlendInputCounts(0);
  }

  void Save(State& state) const override {
    const std::vector<BucketInterval> spans = SpansToReplay();
    state.Write(std::ssize(spans));
    for (const BucketInterval& span : spans) {
      span.start.Write(state);
      state.Write(span.input);
      for (const int64_t held : span.held) state.Write(held);
      span.end.Since(span.start).Write(state);
    }
    state.Write(input_ended_ ? 1 : 0);
    state.Write(leftovers_);
  }

  absl::Status Restore(StateReader& state) override {
    for (Bucket& bucket : buckets_) bucket.Reset(0);
    events_ = {};
    input_.set_reach(kEventsPerInterval);
    // Format 1 has one span, and does not say where it starts.
    const int64_t spans =
        state.format() == 1 ? 1 : state.ReadInRange(1, kMaxSavedCount);
    for (int64_t i = 0; i < spans; ++i) {
      const Events start = state.format() == 1 ? Events() : Events::Read(state);
      if (start.count < events_.count || start.errors < events_.errors)
        return state.Fail("its spans overlap");
      events_ = start;
      MF_RETURN_IF_ERROR(ReplaySpan(state));
    }
    if (state.ReadBool()) {
      MF_RETURN_IF_ERROR(SortUntil(events_.count + 1).status());
      if (!input_ended_) return HasChanged();
    }
    leftovers_ = state.ReadCount(std::ssize(buckets_));
    for (Bucket& gone : std::span(buckets_).first(leftovers_)) gone.Reset(0);
    return std::ranges::any_of(buckets_, &Bucket::has_placeholders)
               ? HasChanged()
               : absl::OkStatus();
  }

 private:
  static constexpr int64_t kEventsPerInterval = 512;
  static constexpr int64_t kEventsPerCompaction = 4096;
  // In `held`: the bucket keeps what the spans before have put in it.
  static constexpr int64_t kKeepsElements = -1;

  absl::Status HasChanged() const {
    return DataLoss(label_,
                    ": its input does not fill the buckets as it did, so it "
                    "has changed or the state is corrupt");
  }

  // The intervals of the waiting elements and the present, joined where
  // replaying the gap costs less than going to another snapshot.
  std::vector<BucketInterval> SpansToReplay() const {
    const BucketInterval now = IntervalFromNow();
    std::vector<const BucketInterval*> needed;
    for (const Bucket& bucket : buckets_) {
      for (const BucketIntervalPtr& interval : bucket.intervals())
        needed.push_back(interval.get());
    }
    std::ranges::sort(needed, {}, [](const BucketInterval* each) {
      return each->start.count;
    });
    needed.push_back(&now);

    std::vector<BucketInterval> spans;
    for (const BucketInterval* interval : needed) {
      if (!spans.empty() &&
          interval->start.count - spans.back().end.count <= restore_cost_) {
        spans.back().end = interval->end;
        continue;
      }
      BucketInterval& span = spans.emplace_back(*interval);
      for (size_t i = 0; i < buckets_.size(); ++i) {
        const auto& own = buckets_[i].intervals();
        if (!own.empty() && own.front()->start.count < span.start.count)
          span.held[i] = kKeepsElements;
      }
    }
    return spans;
  }

  absl::Status ReplaySpan(StateReader& state) {
    interval_ = nullptr;
    input_ended_ = false;
    MF_RETURN_IF_ERROR(RestoreSnapshot(input_, state));
    for (size_t i = 0; i < buckets_.size(); ++i) {
      const int64_t held =
          state.ReadInRange(kKeepsElements, bucketing_.batch_sizes[i] - 1);
      if (held != kKeepsElements) buckets_[i].Reset(held);
    }
    const Events length = Events::Read(state);
    MF_RETURN_IF_ERROR(state.status());
    KnownErrors known(length.errors);
    const int64_t last = SaturatingAdd(events_.count, length.count);
    while (events_.count < last && !input_ended_) {
      const absl::StatusOr<Bucket*> full = SortUntil(last);
      MF_RETURN_IF_ERROR(known.Meet(full.status()));
      if (full.value_or(nullptr) != nullptr) (*full)->Reset(0);
    }
    MF_RETURN_IF_ERROR(known.CheckAllMet());
    return input_ended_ ? HasChanged() : absl::OkStatus();
  }

  // A failure here is the batch's, so it cannot be found before the sorting.
  absl::StatusOr<Block> EvaluateOtherShapes(const Block& members) {
    if (!members.is_dynamic()) return members;
    const bool has_others =
        std::ranges::any_of(properties_.spec, [this](const FieldSpec& field) {
          return field.name != bucketing_.field && IsDynamic(field.shape);
        });
    return Evaluate(members, DynamicFields,
                    has_others ? properties_.workload : Workload(), context_);
  }

  absl::StatusOr<Block> Measure(const Block& measured) {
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
    while (full == nullptr && events_.count < last && !input_ended_) {
      if (interval_ == nullptr ||
          events_.count - interval_->start.count >= kEventsPerInterval)
        interval_ = std::make_shared<BucketInterval>(IntervalFromNow());
      if (events_.count % kEventsPerCompaction == 0) {
        for (Bucket& bucket : buckets_)
          MF_RETURN_IF_ERROR(bucket.Compact(*context_.memory));
      }
      absl::Status failure;
      const AdvanceResult progress =
          input_.Take(1, [&](const Segment& segment, const RowOrder& rows) {
            failure = FailureOf(*segment.table);
            if (failure.ok())
              full = Sort(segment.table, rows[0], lengths_[input_.served()]);
          });
      input_ended_ = progress.count == 0 && progress.status.ok();
      if (!input_ended_) ++events_.count;
      if (!progress.status.ok() || !failure.ok()) ++events_.errors;
      interval_->end = events_;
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
    bucket.Add(table, row, interval_);
    return bucket.size() == bucketing_.batch_sizes[number] ? &bucket : nullptr;
  }

  BucketInterval IntervalFromNow() const {
    BucketInterval interval = {
        .input = TakeSnapshot(input_), .start = events_, .end = events_};
    for (const Bucket& bucket : buckets_)
      interval.held.push_back(bucket.size());
    return interval;
  }

  const std::string& label_;
  const Properties& properties_;  // The input's.
  RunContext& context_;
  const Bucketing& bucketing_;
  const size_t key_;
  const BatchPadder padder_;
  const int64_t restore_cost_;
  Lookahead input_;
  std::vector<int64_t> lengths_;  // Of what `input_` has read.
  std::vector<Bucket> buckets_;
  std::shared_ptr<BucketInterval> interval_;
  Events events_;
  bool input_ended_ = false;
  int64_t leftovers_ = 0;  // The buckets that have been emptied since then.
};

}  // namespace

std::unique_ptr<Cursor> MakeBucketCursor(const Node& node, RunContext& context,
                                         const Bucketing& bucketing) {
  return std::make_unique<BucketCursor>(node, context, bucketing);
}

}  // namespace mirrorfeed::internal
