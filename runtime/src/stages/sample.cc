#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/src/graph/joining_cursor.h"
#include "runtime/src/stages/branch_salt.h"
#include "runtime/src/tables/combiner.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed {
namespace internal {
namespace {

struct Sampling {
  std::vector<double> weights;
  Shuffling shuffling;
  bool stops_on_empty;
};

class SampleCursor final : public JoiningCursor {
 public:
  SampleCursor(const Node& node, RunContext& context, const Sampling& sampling)
      : JoiningCursor(node), sampling_(sampling), weights_(sampling.weights) {
    for (const NodePtr& input : node.inputs()) {
      const BranchSalt salt(node, inputs().size(), context);
      inputs().emplace_back(
          *input, context,
          Arranger(input->properties().spec, node.properties().spec));
    }
  }

  void Open() override {
    ++openings_;
    draws_ = 0;
    weights_ = sampling_.weights;
    JoiningCursor::Open();
  }

  Progress Advance(int64_t count, Block* out) override {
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
    Progress progress;
    while (progress.count < count && progress.status.ok() && sums_.back() > 0) {
      const size_t chosen = Choose(words.Word64(draws_++));
      const Progress part = inputs()[chosen].Take(1, pick);
      progress = {progress.count + part.count, part.status};
      if (part.count > 0 || !part.status.ok()) continue;
      weights_[chosen] = 0;
      if (sampling_.stops_on_empty) std::ranges::fill(weights_, 0);
      SumWeights(count);
    }
    picker.Flush();
    return progress;
  }

  void Save(State& state) const override {
    state.Write(openings_);
    state.Write(draws_);
    for (const double weight : weights_) state.Write(weight > 0 ? 1 : 0);
    JoiningCursor::Save(state);
  }

  absl::Status Restore(StateReader& state) override {
    openings_ = state.ReadInt();
    draws_ = state.ReadInt();
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i] = state.ReadInt() != 0 ? sampling_.weights[i] : 0;
    return JoiningCursor::Restore(state);
  }

 private:
  // Also has each input read ahead by about its share of `count`.
  void SumWeights(int64_t count) {
    constexpr int64_t kLongestReach = 65536;
    constexpr int64_t kSpare = 16;
    sums_.resize(weights_.size());
    std::partial_sum(weights_.begin(), weights_.end(), sums_.begin());
    for (size_t i = 0; i < weights_.size() && sums_.back() > 0; ++i) {
      inputs()[i].set_reach(
          kSpare + static_cast<int64_t>(weights_[i] / sums_.back() *
                                        std::min(count, kLongestReach)));
    }
  }

  size_t Choose(uint64_t word) const {
    const double point =
        static_cast<double>(word >> 11) * 0x1p-53 * sums_.back();
    // Rounding may bring the point to the very end.
    return std::min(std::ranges::upper_bound(sums_, point),
                    std::ranges::lower_bound(sums_, sums_.back())) -
           sums_.begin();
  }

  const Sampling& sampling_;
  std::vector<double> weights_;  // 0 for an input that has ended.
  std::vector<double> sums_;
  int64_t openings_ = 0;
  int64_t draws_ = 0;
};

class SampleStage final : public Stage {
 public:
  explicit SampleStage(Sampling sampling) : sampling_(std::move(sampling)) {}

  std::string name() const override { return "SampleFromDatasets"; }
  std::string arguments() const override {
    return Concat("weights [", NumbersText(sampling_.weights), "], ",
                  sampling_.shuffling,
                  sampling_.stops_on_empty ? ", stop_on_empty_dataset" : "");
  }
  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<SampleStage>(*this);
    stage->sampling_.shuffling.seed = Seed::Drawn(seed);
    return stage;
  }
  std::optional<int64_t> drawn_seed() const override {
    return sampling_.shuffling.seed.if_drawn();
  }

  Traits traits(const Node& /*node*/) const override {
    return {.shuffling = sampling_.shuffling};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    const std::vector<double>& weights = sampling_.weights;
    if (inputs.empty()) return InvalidArgument("it needs an input");
    if (weights.size() != inputs.size())
      return InvalidArgument("there are ", inputs.size(), " inputs, but ",
                             weights.size(), " weights");
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    if (!std::isfinite(total) || total <= 0 || std::ranges::min(weights) < 0) {
      return InvalidArgument(
          "the weights must be finite, none negative and not all 0");
    }
    MF_ASSIGN_OR_RETURN(Properties properties, EitherOf(inputs));
    properties.cardinality = Cardinality(inputs);
    properties.random_access = false;
    properties.remembers_passes |= sampling_.shuffling.reshuffle;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<SampleCursor>(node, context, sampling_);
  }

 private:
  int64_t Cardinality(Inputs inputs) const {
    int64_t sum = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (sampling_.weights[i] == 0) continue;
      const int64_t own = inputs[i]->properties().cardinality;
      if (sampling_.stops_on_empty && own != kInfinite)
        return kUnknownCardinality;
      sum = SumOfCardinalities(sum, own);
    }
    return sum;
  }

  Sampling sampling_;
};

}  // namespace
}  // namespace internal

Dataset SampleFromDatasets(const std::vector<Dataset>& inputs,
                           SampleOptions options) {
  if (options.weights.empty()) options.weights.assign(inputs.size(), 1);
  return internal::StartWith(
      std::make_shared<internal::SampleStage>(internal::Sampling{
          std::move(options.weights),
          internal::Shuffling({options.seed, options.reshuffle_each_iteration}),
          options.stop_on_empty_dataset}),
      inputs);
}

}  // namespace mirrorfeed
