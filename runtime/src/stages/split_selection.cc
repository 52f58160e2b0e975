#include "runtime/src/stages/split_selection.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kLongestPeriod = 1'000'000;

// 32 bits of SplitMix64's output for this step.
uint64_t Hash32(uint64_t step) {
  uint64_t bits = (step + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (bits ^ bits >> 31) >> 32;
}

// The smallest whole numbers in the weights' proportions, so that 0.9 and 0.1
// split as 9 and 1 do. Failing that, their shares of the longest period.
std::vector<int64_t> WholeWeights(const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<int64_t> whole(weights.size());
  for (int64_t period = 1; period <= kLongestPeriod; ++period) {
    bool is_exact = true;
    for (size_t i = 0; i < weights.size(); ++i) {
      const double share = weights[i] / total * static_cast<double>(period);
      whole[i] = std::llround(share);
      is_exact &= std::abs(share - static_cast<double>(whole[i])) < 1e-8;
    }
    if (is_exact) break;
  }
  return whole;
}

// The part of each place. A part of weight w has one place in each w-th of the
// period, at a hashed point within it.
std::vector<int> PatternOf(const std::vector<int64_t>& weights) {
  std::vector<std::pair<uint64_t, int>> points;
  for (int part = 0; part < std::ssize(weights); ++part) {
    const auto weight = static_cast<uint64_t>(weights[part]);
    for (uint64_t i = 0; i < weight; ++i) {
      const uint64_t point = i << 32 | Hash32(~points.size());
      points.emplace_back((point << 11) / weight, part);
    }
  }
  std::ranges::sort(points);
  std::vector<int> pattern;
  pattern.reserve(points.size());
  for (const auto& [point, part] : points) pattern.push_back(part);
  return pattern;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const SplitSelection>> SplitSelection::Make(
    const std::map<std::string, double>& parts, const std::string& take) {
  constexpr size_t kMaxParts = 1000;
  if (parts.empty() || parts.size() > kMaxParts)
    return InvalidArgument("parts must name from 1 to ", kMaxParts, " parts");
  std::vector<std::string> names;
  std::vector<double> weights;
  for (const auto& [name, weight] : parts) {
    if (std::isnan(weight) || weight <= 0 || weight > 1e300)
      return InvalidArgument("the weight of part '", name,
                             "' must be above 0, and finite; got ", weight);
    names.push_back(name);
    weights.push_back(weight);
  }
  if (!parts.contains(take)) return UnknownName("part", take, names);
  const std::vector<int64_t> whole = WholeWeights(weights);
  if (const auto zero = std::ranges::find(whole, 0); zero != whole.end())
    return InvalidArgument("part '", names[zero - whole.begin()],
                           "' is less than a millionth of the whole");

  const int64_t taken = std::ranges::find(names, take) - names.begin();
  auto result = std::make_shared<SplitSelection>();
  result->counts_ = {0};
  for (const int part : PatternOf(whole)) {
    if (part == taken)
      result->places_.push_back(static_cast<int32_t>(result->period()));
    result->counts_.push_back(static_cast<int32_t>(result->places_.size()));
  }
  return result;
}

int64_t SplitSelection::Rotation(uint64_t period_number) const {
  return static_cast<int64_t>(Hash32(period_number) * period() >> 32);
}

bool SplitSelection::Contains(uint64_t number) const {
  const uint64_t place =
      (number % period() + Rotation(number / period())) % period();
  return counts_[place + 1] > counts_[place];
}

int64_t SplitSelection::CountBefore(int64_t position) const {
  const int64_t periods = position / period();
  const int64_t start = Rotation(periods);
  const int64_t end = start + position % period();
  const int64_t before_end =
      end <= period() ? counts_[end] : counts_.back() + counts_[end - period()];
  return periods * counts_.back() + (before_end - counts_[start]);
}

int64_t SplitSelection::At(int64_t index) const {
  const int64_t weight = counts_.back();
  const int64_t periods = index / weight;
  const int64_t start = Rotation(periods);
  const int64_t nth = counts_[start] + index % weight;
  const int64_t place =
      nth < weight ? places_[nth] : period() + places_[nth - weight];
  return SaturatingAdd(SaturatingMultiply(periods, period()), place - start);
}

}  // namespace mirrorfeed::internal
