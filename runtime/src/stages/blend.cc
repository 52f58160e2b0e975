#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/src/stages/blend_cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::Status CheckSchedule(const WeightSchedule& schedule, size_t inputs) {
  if (!schedule.contains(0) || schedule.begin()->first < 0)
    return InvalidArgument("a schedule's counts must be positive");
  for (const auto& [after, weights] : schedule) {
    const std::string place = after > 0 ? Concat("after ", after, ", ") : "";
    if (weights.size() != inputs)
      return InvalidArgument(place, "there are ", inputs, " pipelines, but ",
                             weights.size(), " weights");
    if (!std::ranges::all_of(
            weights,
            [](double each) { return std::isfinite(each) && each >= 0; }) ||
        std::ranges::max(weights) == 0)
      return InvalidArgument(
          place, "the weights must be finite, none negative and not all 0");
  }
  return absl::OkStatus();
}

void AddSchedule(const WeightSchedule& schedule, const std::string& prefix,
                 StageId& id) {
  for (const auto& [after, weights] : schedule) {
    id.arguments.emplace_back(prefix + "after", after);
    id.arguments.emplace_back(prefix + "shares", NumbersText(weights));
  }
}

// Empty if it does not fit so many inputs.
WeightSchedule ScheduleIn(const StageId& id, const std::string& prefix,
                          size_t inputs) {
  const std::vector<int64_t> counts = id.NumbersOf<int64_t>(prefix + "after");
  const std::vector<double> weights = id.NumbersOf<double>(prefix + "shares");
  if (weights.size() != counts.size() * inputs) return {};
  WeightSchedule schedule;
  for (auto first = weights.begin(); const int64_t after : counts) {
    schedule[after].assign(first, first + static_cast<ptrdiff_t>(inputs));
    first += static_cast<ptrdiff_t>(inputs);
  }
  return CheckSchedule(schedule, inputs).ok() ? schedule : WeightSchedule();
}

class BlendStage final : public Stage {
 public:
  BlendStage(WeightSchedule given, WeightSchedule actual, bool continues)
      : given_(std::move(given)),
        actual_(std::move(actual)),
        continues_(continues) {}

  std::string name() const override { return "Blend"; }
  std::string arguments() const override {
    std::string text;
    for (const auto& [after, weights] : actual_) {
      text += Concat(text.empty() ? "weights" : Concat(", after ", after), " [",
                     NumbersText(weights), "]");
    }
    return text + (continues_ ? ", on_exhausted continue" : "");
  }

  StageId id() const override {
    StageId id = {"Blend", {{"continues", continues_}}};
    AddSchedule(given_, "", id);
    if (actual_ != given_) AddSchedule(actual_, "actual_", id);
    return id;
  }
  StageKind kind() const override { return StageKind::kBlend; }

  SavedStage AsSaved(const StageId& saved) const override {
    const size_t inputs = given_.at(0).size();
    const WeightSchedule given = ScheduleIn(saved, "", inputs);
    WeightSchedule actual = ScheduleIn(saved, "actual_", inputs);
    if (given.empty()) return {};
    if (actual.empty()) actual = given;
    const auto then = std::make_shared<BlendStage>(
        given, actual, saved.NumbersOf<int>("continues") == std::vector{1});
    if (given == given_ && then->continues_ == continues_) return {then};
    return {then, [*this, actual](int64_t elements) {
              return std::make_shared<BlendStage>(
                  given_, Spliced(actual, elements), continues_);
            }};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (inputs.empty()) return InvalidArgument("it needs a pipeline");
    MF_RETURN_IF_ERROR(CheckSchedule(given_, inputs.size()));
    MF_ASSIGN_OR_RETURN(Properties properties, EitherOf(inputs));
    properties.cardinality = Cardinality(inputs);
    // It counts its elements over all passes.
    properties.remembers_passes = true;
    properties.may_fail = true;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return MakeBlendCursor(node, context, actual_, continues_);
  }

 private:
  // `earlier` for so many elements, and then what the user has given.
  WeightSchedule Spliced(WeightSchedule earlier, int64_t elements) const {
    earlier.erase(earlier.lower_bound(elements), earlier.end());
    const auto later = given_.upper_bound(elements);
    const auto current = std::prev(later);
    if (earlier.empty() || current->first == elements ||
        earlier.rbegin()->second != current->second)
      earlier[elements] = current->second;
    earlier.insert(later, given_.end());
    return earlier;
  }

  int64_t Cardinality(Inputs inputs) const {
    int64_t sum = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto uses_it = [i](const auto& entry) {
        return entry.second[i] > 0;
      };
      if (std::ranges::none_of(actual_, uses_it)) continue;
      const int64_t own = inputs[i]->properties().cardinality;
      // It may not come to its end, or its end may be an error.
      if (own != kInfinite &&
          (!continues_ || !std::ranges::all_of(actual_, uses_it)))
        return kUnknownCardinality;
      sum = SumOfCardinalities(sum, own);
    }
    return sum;
  }

  // What the user has given, and the same with the weights that the run had
  // before it was restored with those.
  WeightSchedule given_;
  WeightSchedule actual_;
  bool continues_;
};

}  // namespace
}  // namespace internal

Dataset Blend(const std::vector<Dataset>& inputs, BlendOptions options) {
  if (options.weights.empty()) options.weights.assign(inputs.size(), 1);
  internal::WeightSchedule schedule = std::move(options.schedule);
  if (!schedule.emplace(0, std::move(options.weights)).second)
    return Dataset(
        internal::InvalidArgument("Blend: a schedule's counts must be "
                                  "positive; `weights` are the first"));
  std::vector<Dataset> pipelines = inputs;
  if (options.on_exhausted == OnExhausted::kRepeat) {
    for (Dataset& pipeline : pipelines) pipeline = pipeline.Repeat();
  }
  return internal::StartWith(
      std::make_shared<internal::BlendStage>(
          schedule, schedule, options.on_exhausted == OnExhausted::kContinue),
      pipelines);
}

}  // namespace mirrorfeed
