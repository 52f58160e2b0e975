// What a run has delivered.

#ifndef MIRRORFEED_CLI_TOTALS_H_
#define MIRRORFEED_CLI_TOTALS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/step.h"

namespace mirrorfeed::cli {

struct Totals {
  void Count(const Step& step, const Plan& plan);

  double rows_per_second() const { return seconds > 0 ? rows / seconds : 0; }
  double bytes_per_second() const { return seconds > 0 ? bytes / seconds : 0; }
  // Such as "41.2 M rows/s, 13.2 GB/s".
  std::string Rates() const;

  int64_t steps = 0;
  int64_t rows = 0;
  // Without padding. A string counts as its length.
  int64_t bytes = 0;
  // From the feed's start until the devices have the last step.
  double seconds = 0;
  double wait_seconds = 0;
  Skipped skipped;
  // See Position::taken.
  std::vector<int64_t> taken;
};

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_TOTALS_H_
