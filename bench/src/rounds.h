// Timing contenders in turns, on all ranks at once.

#ifndef MIRRORFEED_BENCH_ROUNDS_H_
#define MIRRORFEED_BENCH_ROUNDS_H_

#include <functional>
#include <string>
#include <vector>

#include "bench/interface/result.h"
#include "bench/src/ranks.h"
#include "bench/src/referee.h"

namespace mirrorfeed::bench {

struct Contender {
  std::string name;
  // Runs a round of so many seconds. Null on a rank that sits out.
  std::function<Round(double)> time;
  // Turns the rate of the slowest rank into that of the whole job, in the unit
  // of the row.
  double factor = 1;
  bool checked = false;
};

// Fills in what is measured of `row`. In each round, the lowest of `ceilings`
// counts. All ranks call it together.
void Compare(const Ranks& ranks, const Method& method, const Contender& ours,
             const std::vector<Contender>& ceilings, Row& row);

// The median rate.
double TimeAlone(const Ranks& ranks, const Method& method,
                 const Contender& contender);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_ROUNDS_H_
