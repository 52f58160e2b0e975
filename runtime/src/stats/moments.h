// The count, mean and spread of many values, found in parts that are merged.

#ifndef MIRRORFEED_RUNTIME_STATS_MOMENTS_H_
#define MIRRORFEED_RUNTIME_STATS_MOMENTS_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "mirrorfeed/dtype.h"
#include "runtime/interface/executor/executor.h"

namespace mirrorfeed::internal {

struct Moments {
  // By the update of Chan, Golub and LeVeque.
  void Merge(const Moments& other);

  int64_t count = 0;
  int64_t non_finite = 0;
  // The rest is of the finite values. The mean is origin + offset, where the
  // origin is the first value, so that a large mean costs no precision.
  double real_origin = 0;
  double imaginary_origin = 0;
  double real_offset = 0;
  double imaginary_offset = 0;
  // The sum of |x - mean|².
  double squares = 0;
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
};

// The values of some whole rows, one after another.
struct ValueRun {
  const std::byte* values;
  int64_t count;
  // The neighbours that have one channel.
  int64_t plane;
};

// Adds the values of `runs` to their channels, which take turns. The result
// depends neither on the threads nor on where one run ends and the next begins.
void Accumulate(DType dtype, std::span<const ValueRun> runs, Executor& executor,
                std::vector<Moments>& channels);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STATS_MOMENTS_H_
