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
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/src/stages/sample_cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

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

  StageId id() const override {
    StageId id = {"SampleFromDatasets",
                  {{"weights", NumbersText(sampling_.weights)}}};
    sampling_.shuffling.AddArguments(id);
    id.arguments.emplace_back("stop_on_empty_dataset",
                              sampling_.stops_on_empty);
    return id;
  }

  Traits traits(const Node& /*node*/) const override {
    return {.shuffling = sampling_.shuffling, .evaluates = Evaluates::kNothing};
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
    MF_ASSIGN_OR_RETURN(Properties properties, MergeProperties(inputs));
    properties.cardinality = Cardinality(inputs);
    properties.random_access = false;
    properties.remembers_passes |= sampling_.shuffling.reshuffle;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return MakeSampleCursor(node, context, sampling_);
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
  return internal::MakeSource(
      std::make_shared<internal::SampleStage>(internal::Sampling{
          std::move(options.weights),
          internal::Shuffling({options.seed, options.reshuffle_each_iteration}),
          options.stop_on_empty_dataset}),
      inputs);
}

}  // namespace mirrorfeed
