#include "runtime/src/stats/moments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "base/interface/arithmetic.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/value_op.h"

namespace mirrorfeed::internal {
namespace {

// While a task adds values, the offsets and `squares` are plain sums of the
// distances from the origin. Over a task's few values that loses little.
template <bool kIsComplex>
void AddToSums(const double* value, Moments& sums) {
  const double real = value[0];
  const double imaginary = kIsComplex ? value[1] : 0;
  if (!std::isfinite(real) || !std::isfinite(imaginary)) {
    ++sums.non_finite;
    return;
  }
  if (sums.count++ == 0) {
    sums.real_origin = real;
    sums.imaginary_origin = imaginary;
  }
  const auto add_part = [&sums](double part, double origin, double& offset) {
    offset += part - origin;
    sums.squares += (part - origin) * (part - origin);
    sums.min = std::min(sums.min, part);
    sums.max = std::max(sums.max, part);
  };
  add_part(real, sums.real_origin, sums.real_offset);
  if constexpr (kIsComplex)
    add_part(imaginary, sums.imaginary_origin, sums.imaginary_offset);
}

void FinishSums(Moments& sums) {
  if (sums.count == 0) return;
  const auto count = static_cast<double>(sums.count);
  sums.real_offset /= count;
  sums.imaginary_offset /= count;
  sums.squares = std::max(
      sums.squares - count * (sums.real_offset * sums.real_offset +
                              sums.imaginary_offset * sums.imaginary_offset),
      0.0);
}

// The values of `run` from `first` up to `end`.
template <bool kIsComplex>
void SumRange(DType dtype, const ValueRun& run, int64_t first, int64_t end,
              std::span<Moments> sums) {
  constexpr int64_t kValuesAtATime = 512;
  constexpr int64_t kParts = kIsComplex ? 2 : 1;
  const ValueOp widen = {
      .from = dtype, .to = kIsComplex ? DType::kComplex128 : DType::kFloat64};
  const int64_t plane = sums.size() > 1 ? run.plane : kUnbounded;
  size_t channel = first / plane % sums.size();
  int64_t left_in_plane = plane - first % plane;
  std::array<double, kValuesAtATime * kParts> wide;
  for (; first < end; first += kValuesAtATime) {
    const int64_t count = std::min(kValuesAtATime, end - first);
    ApplyOp(widen, run.values + first * DTypeSize(dtype), count,
            reinterpret_cast<std::byte*>(wide.data()));
    for (int64_t i = 0; i < count; ++i) {
      AddToSums<kIsComplex>(&wide[i * kParts], sums[channel]);
      if (--left_in_plane > 0) continue;
      left_in_plane = plane;
      if (++channel == sums.size()) channel = 0;
    }
  }
}

}  // namespace

void Moments::Merge(const Moments& other) {
  if (count == 0) {
    const int64_t earlier = non_finite;
    *this = other;
    non_finite += earlier;
    return;
  }
  non_finite += other.non_finite;
  if (other.count == 0) return;
  const double real =
      (other.real_origin - real_origin) + (other.real_offset - real_offset);
  const double imaginary = (other.imaginary_origin - imaginary_origin) +
                           (other.imaginary_offset - imaginary_offset);
  const double share = static_cast<double>(other.count) /
                       static_cast<double>(count + other.count);
  squares += other.squares + (real * real + imaginary * imaginary) *
                                 static_cast<double>(count) * share;
  real_offset += real * share;
  imaginary_offset += imaginary * share;
  count += other.count;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void Accumulate(DType dtype, std::span<const ValueRun> runs, Executor& executor,
                std::vector<Moments>& channels) {
  // Of the values in all runs: the position after each run.
  std::vector<int64_t> ends;
  int64_t total = 0;
  for (const ValueRun& run : runs) ends.push_back(total += run.count);
  // Enough that the tasks' results take less memory than their values.
  const int64_t task_size = std::max<int64_t>(16384, 128 * channels.size());
  std::vector<std::vector<Moments>> results(
      CeilDivide(total, task_size), std::vector<Moments>(channels.size()));
  const auto sum = IsComplex(dtype) ? SumRange<true> : SumRange<false>;
  executor.Run(std::ssize(results), [&](int64_t task) {
    const int64_t end = std::min(total, (task + 1) * task_size);
    int64_t first = task * task_size;
    for (size_t i = std::ranges::upper_bound(ends, first) - ends.begin();
         first < end; first = ends[i++]) {
      const int64_t start = ends[i] - runs[i].count;
      sum(dtype, runs[i], first - start, std::min(end, ends[i]) - start,
          results[task]);
    }
    std::ranges::for_each(results[task], FinishSums);
  });
  for (const std::vector<Moments>& result : results) {
    for (size_t channel = 0; channel < channels.size(); ++channel)
      channels[channel].Merge(result[channel]);
  }
}

}  // namespace mirrorfeed::internal
