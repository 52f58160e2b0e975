#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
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

// Saved states hold these.
std::string_view NameOf(OnExhausted choice) {
  return std::array{"error", "repeat", "continue"}[static_cast<size_t>(choice)];
}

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

// Empty if it is not a schedule for `inputs` inputs.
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
  BlendStage(WeightSchedule given, Blending actual)
      : given_(std::move(given)), actual_(std::move(actual)) {}

  std::string name() const override { return "Blend"; }
  std::string arguments() const override {
    std::string text;
    for (const auto& [after, weights] : actual_.schedule) {
      text += Concat(text.empty() ? "weights" : Concat(", after ", after), " [",
                     NumbersText(weights), "]");
    }
    if (actual_.on_exhausted == OnExhausted::kError) return text;
    return Concat(text, ", on_exhausted ", NameOf(actual_.on_exhausted));
  }

  StageId id() const override {
    StageId id = {"Blend"};
    AddSchedule(given_, "", id);
    id.arguments.emplace_back("on_exhausted", NameOf(actual_.on_exhausted));
    id.arguments.emplace_back("on_exhausted_after", actual_.on_exhausted_after);
    if (actual_.schedule != given_)
      AddSchedule(actual_.schedule, "actual_", id);
    return id;
  }
  StageKind kind() const override { return StageKind::kBlend; }

  SavedStage AsSaved(const StageId& saved) const override {
    const size_t inputs = given_.at(0).size();
    const WeightSchedule given = ScheduleIn(saved, "", inputs);
    const auto after = saved.NumbersOf<int64_t>("on_exhausted_after");
    if (given.empty() || after.size() != 1) return {};
    Blending then = {ScheduleIn(saved, "actual_", inputs), actual_.on_exhausted,
                     after[0]};
    if (then.schedule.empty()) then.schedule = given;
    // Any other choice may have shaped rows that a later shuffle replays.
    if (std::ranges::count(
            saved.arguments,
            StageId::Argument("on_exhausted", NameOf(OnExhausted::kError))) > 0)
      then.on_exhausted = OnExhausted::kError;
    const auto stage = std::make_shared<BlendStage>(given, then);
    if (given == given_ && then.on_exhausted == actual_.on_exhausted)
      return {stage};
    return {stage, [*this, then](int64_t elements) {
              return std::make_shared<BlendStage>(given_,
                                                  After(then, elements));
            }};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (inputs.empty()) return InvalidArgument("it needs a pipeline");
    MF_RETURN_IF_ERROR(CheckSchedule(given_, inputs.size()));
    MF_ASSIGN_OR_RETURN(Properties properties, MergeProperties(inputs));
    properties.cardinality = Cardinality(inputs);
    // It counts its elements over all passes.
    properties.remembers_passes = true;
    properties.may_fail = true;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return MakeBlendCursor(node, context, actual_);
  }

 private:
  // `earlier` for the first `elements` elements, and then what the user has
  // given.
  Blending After(Blending earlier, int64_t elements) const {
    WeightSchedule& schedule = earlier.schedule;
    schedule.erase(schedule.lower_bound(elements), schedule.end());
    const auto later = given_.upper_bound(elements);
    const auto current = std::prev(later);
    if (std::exchange(earlier.on_exhausted, actual_.on_exhausted) !=
        actual_.on_exhausted)
      earlier.on_exhausted_after = elements;
    if (earlier.on_exhausted_after == elements || current->first == elements ||
        schedule.rbegin()->second != current->second)
      schedule[elements] = current->second;
    schedule.insert(later, given_.end());
    return earlier;
  }

  int64_t Cardinality(Inputs inputs) const {
    if (actual_.on_exhausted == OnExhausted::kRepeat) return kInfinite;
    int64_t sum = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto uses_it = [i](const auto& entry) {
        return entry.second[i] > 0;
      };
      if (std::ranges::none_of(actual_.schedule, uses_it)) continue;
      const int64_t own = inputs[i]->properties().cardinality;
      // It may not come to its end, or its end may be an error.
      if (own != kInfinite && (actual_.on_exhausted == OnExhausted::kError ||
                               !std::ranges::all_of(actual_.schedule, uses_it)))
        return kUnknownCardinality;
      sum = SumOfCardinalities(sum, own);
    }
    return sum;
  }

  WeightSchedule given_;
  // With what the run had before it was restored with these arguments.
  Blending actual_;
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
  return internal::MakeSource(
      std::make_shared<internal::BlendStage>(
          schedule, internal::Blending{schedule, options.on_exhausted}),
      inputs);
}

}  // namespace mirrorfeed
