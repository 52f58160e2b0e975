// The mean and the spread of a dataset's numbers, as `mirrorfeed stats` prints
// them. Any thread may compute them, and the results are plain values.

#ifndef MIRRORFEED_STATS_H_
#define MIRRORFEED_STATS_H_

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"

namespace mirrorfeed {

struct StatsOptions {
  // By default, all that do not hold strings.
  std::vector<std::string> fields = {};
  // Gives results for each position on this axis of a row, which must have one
  // length. A field that lacks it is taken whole, unless `fields` names it.
  std::optional<int64_t> axis = std::nullopt;
  // The most rows to read. A dataset that may never end needs it.
  std::optional<int64_t> max_rows = std::nullopt;
  // As in StrategyOptions and FeedOptions. Neither shows in the results.
  int64_t threads = kAuto;
  int64_t memory_budget = kAuto;
  // A request ends the call with Cancelled.
  std::stop_token stop = {};
};

// Each list has one entry, or one for each position on `axis`. All but
// `non_finite` are of the finite values, and are NaN where there is none.
struct FieldStats {
  // As in one row.
  FieldSpec field;
  // Counted from the end, so that it is the same in a row and in a batch.
  std::optional<int64_t> axis = std::nullopt;

  std::vector<int64_t> count = {};
  // NaNs and infinities, and complex numbers with such a part.
  std::vector<int64_t> non_finite = {};
  std::vector<double> mean = {};
  // Empty unless the values are complex.
  std::vector<double> imaginary_mean = {};
  // The root of the mean of |x - mean|², as NumPy's `std`.
  std::vector<double> deviation = {};
  // Of complex numbers, over both parts.
  std::vector<double> min = {};
  std::vector<double> max = {};

  // A stage for a pipeline file that gives the field a mean of 0 and a
  // deviation of 1, or where it has no spread just that mean. It is empty if a
  // mean or a deviation is not finite.
  std::string normalize = {};
};

struct Stats {
  int64_t rows = 0;
  std::vector<FieldStats> fields = {};
  Skipped skipped = {};
};

// Reads the first pass of `data`. If its elements are batches, it takes their
// rows. If it ends with a stage that pads, it takes the rows before that stage;
// padding that comes any earlier would be counted, and is refused.
absl::StatusOr<Stats> ComputeStats(const Dataset& data,
                                   const StatsOptions& options = {});

// The text of `mirrorfeed stats`.
std::ostream& operator<<(std::ostream& out, const Stats& stats);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_STATS_H_
