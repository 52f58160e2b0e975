#include "runtime/src/stages/sample_cursor.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <ranges>
#include <utility>

#include "kernels/interface/philox.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/graph/joining_cursor.h"
#include "runtime/src/stages/branch_salt.h"
#include "runtime/src/tables/combiner.h"
#include "runtime/src/tables/merged_table.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed::internal {
namespace {

// Drawing in bulk compares each word with a threshold for each input.
constexpr size_t kMaxInputsInBulk = 64;
constexpr int64_t kStride = Merge::kStride;
constexpr int64_t kMaxReach = 65536;
// The bits of its word that a draw uses, as many as a double holds.
constexpr int kDrawBits = 53;

class SampleCursor final : public JoiningCursor {
 public:
  SampleCursor(const Node& node, RunContext& context, const Sampling& sampling)
      : JoiningCursor(node),
        context_(context),
        properties_(node.properties()),
        sampling_(sampling),
        weights_(sampling.weights) {
    for (const NodePtr& input : node.inputs()) {
      inputs_remember_passes_ |= input->properties().remembers_passes;
      const BranchSalt salt(node, inputs().size(), context);
      inputs().emplace_back(
          *input, context,
          MakeFieldReorderer(input->properties().spec, node.properties().spec));
    }
  }

  void Open() override {
    ++openings_;
    draws_ = 0;
    weights_ = sampling_.weights;
    JoiningCursor::Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    Block unseen;
    Picker picker(out != nullptr ? *out : unseen, 0);
    const auto pick = [&](const Segment& segment, const RowOrder& rows) {
      if (out != nullptr) picker.Pick(segment.table, rows[0]);
    };
    // A stream of its own for each pass, and none that a shuffle has.
    const PhiloxStream words = {
        .key = static_cast<uint64_t>(sampling_.shuffling.seed.value()),
        .stream = ~static_cast<uint64_t>(
            sampling_.shuffling.reshuffle ? openings_ - 1 : 0)};
    SumWeights(count);
    AdvanceResult progress;
    int64_t singly = 0;
    while (progress.count < count && progress.status.ok() && sums_.back() > 0) {
      // Where the draws in bulk have stopped, an input has to be read.
      if (--singly <= 0 && count - progress.count >= 2 * kStride) {
        progress.count +=
            DrawInBulk(words, count - progress.count, out, picker);
        progress.status = context_.CheckStop();
        singly = kStride;
        continue;
      }
      const size_t chosen = Choose(words.Word64(draws_++) >> (64 - kDrawBits));
      const AdvanceResult part = inputs()[chosen].Take(1, pick);
      progress.Add(part);
      if (part.count > 0 || !part.status.ok()) continue;
      weights_[chosen] = 0;
      if (sampling_.stops_on_empty) std::ranges::fill(weights_, 0);
      SumWeights(count);
    }
    picker.Flush();
    return progress;
  }

  // Its own draws start anew in each pass, so only the inputs can need this.
  absl::Status Drain() override {
    if (!inputs_remember_passes_) return absl::OkStatus();
    if (sampling_.stops_on_empty) return JoiningCursor::Drain();
    // Whatever the draws, each input that has a weight runs to its end.
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (weights_[i] > 0) MF_RETURN_IF_ERROR(inputs()[i].Drain());
      weights_[i] = 0;
    }
    return absl::OkStatus();
  }

  void Save(State& state) const override {
    state.Write(openings_);
    state.Write(draws_);
    for (const double weight : weights_) state.Write(weight > 0 ? 1 : 0);
    JoiningCursor::Save(state);
  }

  absl::Status Restore(StateReader& state) override {
    openings_ = state.ReadCount(kMaxOpenings);
    draws_ = state.ReadCount();
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i] = state.ReadBool() ? sampling_.weights[i] : 0;
    return JoiningCursor::Restore(state);
  }

 private:
  // Also has each input read ahead by about its share of `count`.
  void SumWeights(int64_t count) {
    constexpr int64_t kSpare = 16;
    sums_.resize(weights_.size());
    std::partial_sum(weights_.begin(), weights_.end(), sums_.begin());
    for (size_t i = 0; i < weights_.size() && sums_.back() > 0; ++i) {
      inputs()[i].set_reach(kSpare +
                            static_cast<int64_t>(weights_[i] / sums_.back() *
                                                 std::min(count, kMaxReach)));
    }
  }

  size_t Choose(uint64_t draw) const {
    const double point = static_cast<double>(draw) * 0x1p-53 * sums_.back();
    // Rounding may bring the point to the very end.
    return std::min(std::ranges::upper_bound(sums_, point),
                    std::ranges::lower_bound(sums_, sums_.back())) -
           sums_.begin();
  }

  void FindThresholds() {
    if (weights_of_thresholds_ == weights_) return;
    weights_of_thresholds_ = weights_;
    thresholds_.clear();
    const auto draws = std::views::iota(int64_t{0}, int64_t{1} << kDrawBits);
    for (size_t i = 0; i + 1 < weights_.size(); ++i) {
      thresholds_.push_back(
          std::ranges::partition_point(
              draws, [&](int64_t draw) { return Choose(draw) <= i; }) -
          draws.begin());
    }
  }

  // Makes the `kStride` choices from draw `first` on, and counts them by input.
  void ChooseStride(const PhiloxStream& words, int64_t first, uint8_t* choices,
                    int32_t* counts) const {
    std::array<uint32_t, 2 * kStride> halves;
    words.Generate(2 * static_cast<uint64_t>(first), halves);
    RunVectorized([in = halves.data(), thresholds = std::span(thresholds_),
                   choices, counts] {
      std::array<int64_t, kStride> draws;
      std::array<int64_t, kStride> chosen = {};
      for (int64_t i = 0; i < kStride; ++i)
        draws[i] = static_cast<int64_t>(
            (in[2 * i] | uint64_t{in[2 * i + 1]} << 32) >> (64 - kDrawBits));
      int64_t from_here_on = kStride;
      for (size_t input = 0; input < thresholds.size(); ++input) {
        int64_t later = 0;
        for (int64_t i = 0, threshold = thresholds[input]; i < kStride; ++i) {
          later += draws[i] >= threshold ? 1 : 0;
          chosen[i] += draws[i] >= threshold ? 1 : 0;
        }
        counts[input] +=
            static_cast<int32_t>(std::exchange(from_here_on, later) - later);
      }
      counts[thresholds.size()] += static_cast<int32_t>(from_here_on);
      std::ranges::copy(chosen, choices);
    });
  }

  // Takes whole strides of what the inputs have read already, up to `wanted`
  // elements. Returns how many.
  int64_t DrawInBulk(const PhiloxStream& words, int64_t wanted, Block* out,
                     Picker& picker) {
    // Rows that hold memory are quicker to copy while they are in the cache.
    const size_t count = inputs().size();
    if (count > kMaxInputsInBulk || (out != nullptr && properties_.holds_bytes))
      return 0;
    FindThresholds();
    Merge merge;
    std::vector<int32_t> taken(count);
    std::vector<int32_t> next(count);
    int64_t done = 0;
    for (; done + kStride <= std::min(wanted, kMaxReach); done += kStride) {
      merge.choices.resize(done + kStride);
      ChooseStride(words, draws_ + done, &merge.choices[done], next.data());
      if (!std::ranges::equal(next, inputs(), std::less_equal(), {},
                              &Lookahead::in_segment))
        break;
      merge.counts_before.insert(merge.counts_before.end(), taken.begin(),
                                 taken.end());
      taken = next;
    }
    if (done == 0) return 0;
    if (out != nullptr) {
      if (!FindParts(taken, merge.parts)) return 0;
      picker.Flush();
      out->Append({MakeMergedTable(std::move(merge)), RowOrder::Run(0, done)});
    }
    for (size_t i = 0; i < count; ++i)
      inputs()[i].Take(taken[i], [](const Segment&, const RowOrder&) {});
    draws_ += done;
    return done;
  }

  // Returns whether the next `counts[i]` elements of each input i can share a
  // table.
  bool FindParts(std::span<const int32_t> counts, std::vector<Segment>& parts) {
    const size_t largest = std::ranges::max_element(counts) - counts.begin();
    const Segment empty = inputs()[largest].Peek(0);
    for (size_t i = 0; i < counts.size(); ++i)
      parts.push_back(counts[i] > 0 ? inputs()[i].Peek(counts[i]) : empty);
    return std::ranges::all_of(parts, [&](const Segment& part) {
      return part.table->layout() == empty.table->layout() &&
             FailureOf(*part.table).ok();
    });
  }

  RunContext& context_;
  const Properties& properties_;
  const Sampling& sampling_;
  std::vector<double> weights_;  // 0 for an input that has ended.
  std::vector<double> sums_;
  // Input i + 1 or a later one is chosen from `thresholds_[i]` on. They are for
  // the weights in `weights_of_thresholds_`.
  std::vector<int64_t> thresholds_;
  std::vector<double> weights_of_thresholds_;
  bool inputs_remember_passes_ = false;
  int64_t openings_ = 0;
  int64_t draws_ = 0;
};

}  // namespace

std::unique_ptr<Cursor> MakeSampleCursor(const Node& node, RunContext& context,
                                         const Sampling& sampling) {
  return std::make_unique<SampleCursor>(node, context, sampling);
}

}  // namespace mirrorfeed::internal
