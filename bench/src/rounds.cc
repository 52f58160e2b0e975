#include "bench/src/rounds.h"

#include <algorithm>
#include <limits>

namespace mirrorfeed::bench {
namespace {

Summary Summarize(std::vector<double> values) {
  std::ranges::sort(values);
  return {values[values.size() / 2], values.front(), values.back()};
}

struct Timings {
  // Adds a round, in which the slowest rank counts, as it would in training.
  void Take(const Ranks& ranks, const Contender& contender, double seconds) {
    ranks.Barrier();
    const Round own = contender.time ? contender.time(seconds) : Round();
    double rate = std::numeric_limits<double>::infinity();
    double median_wait = 0;
    double p99_wait = 0;
    for (const Round& round : ranks.GatherValues(own)) {
      if (round.seconds > 0) rate = std::min(rate, round.rate());
      median_wait = std::max(median_wait, round.median_wait_seconds);
      p99_wait = std::max(p99_wait, round.p99_wait_seconds);
    }
    rates.push_back(rate * contender.factor);
    median_waits.push_back(median_wait);
    p99_waits.push_back(p99_wait);
  }

  double median() const { return Summarize(rates).median; }

  std::vector<double> rates;
  std::vector<double> median_waits;
  std::vector<double> p99_waits;
};

}  // namespace

void Compare(const Ranks& ranks, const Method& method, const Contender& ours,
             const std::vector<Contender>& ceilings, Row& row) {
  Timings own;
  std::vector<Timings> others(ceilings.size());
  std::vector<double> lowest;
  std::vector<double> ratios;
  for (int round = 0; round < method.rounds; ++round) {
    // First and last in turn, so that a drift in the machine favours nobody.
    if (round % 2 == 0) own.Take(ranks, ours, method.seconds);
    double ceiling = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < ceilings.size(); ++i) {
      others[i].Take(ranks, ceilings[i], method.seconds);
      ceiling = std::min(ceiling, others[i].rates.back());
    }
    if (round % 2 == 1) own.Take(ranks, ours, method.seconds);
    lowest.push_back(ceiling);
    ratios.push_back(own.rates.back() / ceiling);
  }
  const auto limit = std::ranges::min_element(others, {}, &Timings::median);
  row.rate = own.median();
  row.ceiling = Summarize(lowest).median;
  row.ceiling_name = ceilings[limit - others.begin()].name;
  row.ratio = Summarize(ratios);
  row.median_wait_seconds = Summarize(own.median_waits).median;
  row.p99_wait_seconds = Summarize(own.p99_waits).median;
  row.checked =
      ours.checked && std::ranges::all_of(ceilings, &Contender::checked);
}

double TimeAlone(const Ranks& ranks, const Method& method,
                 const Contender& contender) {
  Timings timings;
  for (int round = 0; round < method.rounds; ++round)
    timings.Take(ranks, contender, method.seconds);
  return timings.median();
}

}  // namespace mirrorfeed::bench
