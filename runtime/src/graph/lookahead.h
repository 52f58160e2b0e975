#ifndef MIRRORFEED_RUNTIME_GRAPH_LOOKAHEAD_H_
#define MIRRORFEED_RUNTIME_GRAPH_LOOKAHEAD_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// Runs a node for a stage that takes a few elements at a time, and asks it for
// many. What it has read ahead does not show: before the next pass it rewinds
// the node, if that matters, and it never runs a user's stateful code early.
class Lookahead final : public Cursor {
 public:
  // Turns what has been read into the same elements in another form.
  using Prepare = std::function<absl::StatusOr<Block>(const Block&)>;

  Lookahead(const Node& node, RunContext& context, Prepare prepare = nullptr)
      : Lookahead(node, context, node.MakeCursor(context), std::move(prepare)) {
  }
  // With a cursor that stands for that of the node.
  Lookahead(const Node& node, RunContext& context,
            std::unique_ptr<Cursor> input, Prepare prepare)
      : properties_(node.properties()),
        context_(context),
        input_(std::move(input)),
        prepare_(std::move(prepare)) {}

  // How many elements will probably be taken soon.
  void set_reach(int64_t count) { reach_ = count; }

  void Open() override;
  AdvanceResult Advance(int64_t count, Block* out) override;
  absl::Status Drain() override { return input_->Drain(); }
  void Save(State& state) const override;
  absl::Status Restore(StateReader& state) override;
  std::vector<int64_t> BlendInputCounts(int64_t unread) const override {
    return input_->BlendInputCounts(unread + ahead_.size() - served_);
  }

  // The elements that can be taken with no further reading, after reading if
  // there were none. It is 0 only before an error or the end. `needed` are sure
  // to be taken.
  int64_t AtHand(int64_t needed) {
    if (served_ == ahead_.size() && then_ == Then::kMore) Read(needed);
    return ahead_.size() - served_;
  }
  // Whether there is neither an element nor an error left in this pass.
  bool HasEnded() { return AtHand(1) == 0 && then_ != Then::kError; }
  // How many of the elements at hand Take would give in one visit. It never
  // reads.
  int64_t in_segment() const {
    return served_ < ahead_.size()
               ? ahead_.segments()[segment_].size() - offset_
               : 0;
  }
  // The first `count` of those, without taking them.
  Segment Peek(int64_t count) const {
    const Segment& segment = ahead_.segments()[segment_];
    return segment.With(segment.rows.Slice(offset_, count));
  }

  // The position of the next element in what `prepare` returned last.
  int64_t served() const { return served_; }

  // As Advance, but calls `visit(segment, rows)` with the elements.
  template <typename Visitor>
  AdvanceResult Take(int64_t count, Visitor visit) {
    int64_t done = 0;
    while (done < count) {
      if (AtHand(count - done) == 0) return {done, Stop()};
      const Segment& segment = ahead_.segments()[segment_];
      const int64_t length = std::min(count - done, segment.size() - offset_);
      visit(segment, segment.rows.Slice(offset_, length));
      done += length;
      served_ += length;
      offset_ += length;
      if (offset_ == segment.size()) {
        ++segment_;
        offset_ = 0;
      }
    }
    return {done};
  }

 private:
  // What follows the elements that have been read.
  enum class Then : uint8_t { kMore, kError, kEnd, kEndThatWasSeen };

  bool is_ahead() const {
    return served_ < ahead_.size() || then_ == Then::kError ||
           then_ == Then::kEnd;
  }
  void Read(int64_t needed);
  int64_t Affordable(int64_t bytes_each) const;
  // Hands on the error or the end.
  absl::Status Stop();
  void Forget();

  const Properties& properties_;
  RunContext& context_;
  const std::unique_ptr<Cursor> input_;
  const Prepare prepare_;
  int64_t reach_ = 1;
  // How many elements like the last ones are worth holding; few until that is
  // known.
  int64_t affordable_ =
      properties_.holds_bytes || prepare_ != nullptr ? 4 : kUnbounded;

  State snapshot_;  // The input's position before `ahead_`.
  Block ahead_;
  int64_t served_ = 0;
  size_t segment_ = 0;
  int64_t offset_ = 0;
  Then then_ = Then::kMore;
  absl::Status error_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_LOOKAHEAD_H_
