#include "runtime/src/stages/blend_cursor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <functional>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/graph/blend_positions.h"
#include "runtime/src/graph/joining_cursor.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/stages/blend_tree.h"
#include "runtime/src/stages/branch_salt.h"
#include "runtime/src/tables/combiner.h"
#include "runtime/src/tables/picker.h"
#include "runtime/src/tables/rearranged_table.h"

namespace mirrorfeed::internal {
namespace {

using Counts = std::vector<int64_t>;

// Elements between which the weights do not change, and no pass begins.
struct Phase {
  // The blend's elements before it, and those of each input, over all passes.
  int64_t start;
  Counts before;
  std::vector<double> owed;
  BlendTree order;
};

// Where some consecutive elements of a phase lie in a block that has those of
// each input in turn.
struct BlendPlaces {
  void Find(std::span<int64_t> rows) const {
    for (int64_t& row : rows) {
      const auto [input, index] = phase->order.At(first + row);
      row = shifts[input] + index;
    }
  }

  std::shared_ptr<const Phase> phase;
  int64_t first;
  Counts shifts = {};
};

class BlendTable final : public RearrangedTable {
 public:
  BlendTable(Block elements, BlendPlaces places)
      : RearrangedTable(std::move(elements)), places_(std::move(places)) {}

 private:
  void FindPositions(std::span<int64_t> rows) const override {
    places_.Find(rows);
  }

  const BlendPlaces places_;
};

// Begins its input's next pass whenever one ends, while `repeats` says so. It
// saves nothing of its own, so a restore can turn that on.
class RestartingCursor final : public ChainedCursor {
 public:
  RestartingCursor(const Node& input, RunContext& context,
                   std::function<bool()> repeats)
      : ChainedCursor(input, context, input.MakeCursor(context)),
        repeats_(std::move(repeats)) {}

  AdvanceResult Advance(int64_t count, Block* out) override {
    AdvanceResult progress = input().Advance(count, out);
    while (progress.count < count && progress.status.ok() && repeats_()) {
      input().Open();
      const int64_t before = progress.count;
      progress.Add(input().Advance(count - before, out));
      progress.status.Update(context().CheckStop());
      if (progress.count == before) break;
    }
    return progress;
  }

 private:
  const std::function<bool()> repeats_;
};

class BlendCursor final : public JoiningCursor {
 public:
  BlendCursor(const Node& node, RunContext& context, const Blending& blending)
      : JoiningCursor(node),
        node_(node),
        context_(context),
        blending_(blending),
        schedule_(blending.schedule),
        has_ended_(node.inputs().size()) {
    for (const NodePtr& input : node.inputs()) {
      const BranchSalt salt(node, inputs().size(), context);
      inputs().emplace_back(
          *input, context,
          std::make_unique<RestartingCursor>(
              *input, context,
              [this] { return on_exhausted() == OnExhausted::kRepeat; }),
          MakeFieldReorderer(input->properties().spec, node.properties().spec));
    }
    AddPhase(0, Counts(size()), std::vector<double>(size()));
    if (!context.sources.is_inner())
      context.Shared<BlendPositions>()->by_stage[node.stage().get()] = &given_;
  }

  void Open() override {
    has_ended_.assign(size(), false);
    AddPhase(given_, BlendInputCounts(0), std::vector<double>(size()));
    JoiningCursor::Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    const int64_t start = given_;
    const int64_t end = std::min(SaturatingAdd(start, count), kMaxSavedCount);
    const int64_t at_a_time = context_.MaxBlockSize(node_.properties());
    const bool may_jump =
        out == nullptr && !node_.properties().has_side_effects;
    // It doubles, so a jump that fails wastes no more than those before it
    // took.
    int64_t stride = 0;
    absl::Status status;
    while (given_ < end && status.ok()) {
      if (NextChange() <= given_) ChangeWeights();
      if (phase().order.empty()) break;
      const int64_t wanted = std::min(end, NextChange()) - given_;
      if (may_jump && std::min(wanted, stride) > at_a_time) {
        bool is_whole = true;
        status = Jump(std::min(wanted, stride), is_whole);
        stride = is_whole ? SaturatingMultiply(stride, 2) : 0;
      } else if (const int64_t ready = Read(std::min(wanted, at_a_time))) {
        Give(ready, out);
        stride = 2 * ready;
        status = context_.CheckStop();
      } else {
        status = MeetErrorOrEnd();
      }
    }
    return {given_ - start, std::move(status)};
  }

  void Save(State& state) const override {
    state.Write(within_phase());
    for (size_t input = 0; input < size(); ++input) {
      state.Write(phase().before[input]);
      state.Write(std::bit_cast<int64_t>(phase().owed[input]));
      state.Write(has_ended_[input] ? 1 : 0);
    }
    JoiningCursor::Save(state);
  }

  absl::Status Restore(StateReader& state) override {
    constexpr double kMaxOwed = 1e9;
    const int64_t within = state.ReadCount();
    int64_t start = 0;
    Counts before;
    std::vector<double> owed;
    for (size_t input = 0; input < size(); ++input) {
      start +=
          before.emplace_back(state.ReadCount(kMaxSavedCount - within - start));
      owed.push_back(std::bit_cast<double>(state.ReadInt()));
      has_ended_[input] = state.ReadBool();
      if (!(std::abs(owed.back()) < kMaxOwed))
        return state.Fail("an input of its blend is far from its share");
    }
    phases_.clear();
    AddPhase(start, std::move(before), std::move(owed));
    given_ = start + within;
    return JoiningCursor::Restore(state);
  }

  std::vector<int64_t> BlendInputCounts(int64_t unread) const override {
    const int64_t given = std::max(given_ - unread, phases_.front()->start);
    const Phase& then = **std::ranges::find_if(
        phases_ | std::views::reverse,
        [given](const auto& each) { return each->start <= given; });
    Counts taken = then.order.Counts(given - then.start);
    std::ranges::transform(taken, then.before, taken.begin(), std::plus());
    return taken;
  }

 private:
  size_t size() const { return has_ended_.size(); }
  const Phase& phase() const { return *phases_.back(); }
  int64_t within_phase() const { return given_ - phase().start; }

  OnExhausted on_exhausted() const {
    return phase().start >= blending_.on_exhausted_after
               ? blending_.on_exhausted
               : OnExhausted::kError;
  }

  // The entries that hold from that element on.
  auto ScheduleFrom(int64_t element) const {
    return std::ranges::subrange(std::prev(schedule_.upper_bound(element)),
                                 schedule_.end()) |
           std::views::values;
  }

  // By input: its part of the next `count` elements.
  Counts Next(int64_t count) const {
    Counts counts = phase().order.Counts(within_phase() + count);
    std::ranges::transform(counts, phase().order.Counts(within_phase()),
                           counts.begin(), std::minus());
    return counts;
  }

  int64_t NextChange() const {
    const auto next = schedule_.upper_bound(phase().start);
    return next != schedule_.end() ? next->first : kUnbounded;
  }

  void AddPhase(int64_t start, Counts before, std::vector<double> owed) {
    // BlendInputCounts looks back as far as later stages read ahead.
    constexpr size_t kMaxPhasesKept = 64;
    // If all inputs that have a weight have ended, later weights begin early.
    std::vector<double> weights;
    for (const std::vector<double>& entry : ScheduleFrom(start)) {
      weights = entry;
      for (size_t input = 0; input < size(); ++input) {
        if (has_ended_[input]) weights[input] = 0;
      }
      if (std::ranges::max(weights) > 0) break;
    }
    BlendTree order(weights, owed);
    phases_.push_back(std::make_shared<Phase>(
        Phase{start, std::move(before), std::move(owed), std::move(order)}));
    if (phases_.size() > kMaxPhasesKept) phases_.pop_front();
  }

  void ChangeWeights() {
    AddPhase(given_, BlendInputCounts(0), phase().order.Owed(within_phase()));
  }

  // Has the inputs read their parts of the next elements. Returns how many of
  // those come before an input's error or end.
  int64_t Read(int64_t count) {
    Counts at_hand = Next(count);
    bool is_short = false;
    for (size_t input = 0; input < size(); ++input) {
      const int64_t needed = at_hand[input];
      if (needed > 0) at_hand[input] = inputs()[input].AtHand(needed);
      is_short |= at_hand[input] < needed;
    }
    return is_short ? CountWithin(at_hand, count) : count;
  }

  // How many of the next `count` elements need no more than `limits`.
  int64_t CountWithin(const Counts& limits, int64_t count) const {
    const auto counts = std::views::iota(int64_t{1}, count + 1);
    return std::ranges::partition_point(counts,
                                        [&](int64_t each) {
                                          return std::ranges::equal(
                                              Next(each), limits,
                                              std::less_equal());
                                        }) -
           counts.begin();
  }

  // For elements that have been read.
  void Give(int64_t count, Block* out) {
    const Counts counts = Next(count);
    BlendPlaces places = {phases_.back(), within_phase(),
                          phase().order.Counts(within_phase())};
    given_ += count;
    Block elements;
    for (size_t input = 0; input < size(); ++input) {
      places.shifts[input] = elements.size() - places.shifts[input];
      inputs()[input].Take(counts[input],
                           [&](const Segment& segment, const RowOrder& rows) {
                             elements.Append(segment.With(rows));
                           });
    }
    if (out == nullptr) return;
    // Rows that hold memory must be able to let go of it, one by one.
    if (!node_.properties().holds_bytes && RearrangedTable::CanHold(elements)) {
      return out->Append(
          {std::make_shared<BlendTable>(std::move(elements), std::move(places)),
           RowOrder::Run(0, count)});
    }
    std::vector<int64_t> positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    places.Find(positions);
    AppendAt(elements, positions, *out);
  }

  // Skips `count` elements with no reference to any. If an input stops before
  // its part is done, it skips those before that instead, and clears
  // `is_whole`.
  absl::Status Jump(int64_t count, bool& is_whole) {
    const State before = TakeSnapshot(*this);
    const Skipped skipped = context_.skipped;
    Counts passed = Next(count);
    for (size_t input = 0; input < size(); ++input) {
      if (passed[input] == 0) continue;
      const AdvanceResult progress =
          inputs()[input].Advance(passed[input], nullptr);
      if (IsFatal(progress.status)) return progress.status;
      is_whole &= progress.count == passed[input];
      passed[input] = progress.count;
    }
    if (is_whole) {
      given_ += count;
      return absl::OkStatus();
    }
    const int64_t safe = CountWithin(passed, count);
    context_.skipped = skipped;
    MF_RETURN_IF_ERROR(Rewind(*this, before, 0, context_));
    bool is_same = true;
    return Jump(safe, is_same);
  }

  // Of the input whose turn it is. An error leaves it that turn.
  absl::Status MeetErrorOrEnd() {
    const size_t input = phase().order.At(within_phase()).input;
    MF_RETURN_IF_ERROR(inputs()[input].Advance(1, nullptr).status);
    if (on_exhausted() == OnExhausted::kRepeat) return RunsOut(input);
    for (size_t other = 0; other < size(); ++other) {
      const auto uses_it = [other](const auto& each) {
        return each[other] > 0;
      };
      if (on_exhausted() == OnExhausted::kError &&
          std::ranges::any_of(ScheduleFrom(given_), uses_it) &&
          !inputs()[other].HasEnded())
        return RunsOut(input);
    }
    has_ended_[input] = true;
    ChangeWeights();
    return absl::OkStatus();
  }

  // It is fatal, since going on would change the mixture.
  absl::Status RunsOut(size_t input) const {
    return absl::AbortedError(Concat(
        node_.label(), ": pipeline ", input + 1, ", which starts with ",
        Lineage(*node_.inputs()[input])[0]->label(),
        on_exhausted() == OnExhausted::kRepeat
            ? ", is empty"
            : Concat(", has run out after ", BlendInputCounts(0)[input],
                     " elements; set on_exhausted to repeat or continue")));
  }

  const Node& node_;
  RunContext& context_;
  const Blending& blending_;
  const WeightSchedule& schedule_;
  std::vector<bool> has_ended_;
  // Over all passes.
  int64_t given_ = 0;
  // The current one is last.
  std::deque<std::shared_ptr<const Phase>> phases_;
};

}  // namespace

std::unique_ptr<Cursor> MakeBlendCursor(const Node& node, RunContext& context,
                                        const Blending& blending) {
  return std::make_unique<BlendCursor>(node, context, blending);
}

}  // namespace mirrorfeed::internal
