// Builds one contestant, times it, and checks what it delivers.

#ifndef MIRRORFEED_BENCH_REFEREE_H_
#define MIRRORFEED_BENCH_REFEREE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "bench/src/contestant.h"
#include "bench/src/options.h"
#include "bench/src/workload.h"

namespace mirrorfeed::bench {

struct Round {
  double rate() const { return rows / seconds; }

  int64_t rows = 0;
  double seconds = 0;
  double median_wait_seconds = 0;
  double p99_wait_seconds = 0;
};

class Referee {
 public:
  Referee(Options options, Workload workload);

  // Builds the contestant, and returns the seconds until its first step lay on
  // its device. The functions below need this first.
  double Start();
  // Also chooses the fastest variant of a contestant that has several.
  void WarmUp(double seconds);
  Round Time(double seconds);
  // The share of a core that the process uses while nobody asks for a step.
  static double IdleCpuShare(double seconds);
  // How much longer a trainer waits for an epoch's first step than for others,
  // if it is so much slower than the contestant that those are ready.
  double EpochGapSeconds();
  // Of the next whole epoch of the very contestant that was timed, or of a
  // later one.
  Audit Check(int64_t epoch = 0);
  int64_t next_epoch() const {
    return CeilDivide(steps_, contestant_->steps_per_epoch());
  }
  std::string settings() const { return contestant_->settings(); }
  int64_t stated_bytes() const { return contestant_->stated_bytes(); }

  bool has_started() const { return contestant_ != nullptr; }
  int64_t source_bytes() const { return workload_.source_bytes(); }

 private:
  // The steps between two looks at the clock.
  int64_t LapSteps() const;
  int VariantCount() const;
  void Build(int variant);
  std::unique_ptr<Contestant> MakeContestant(int variant) const;
  int64_t Next();

  const Options options_;
  const Workload workload_;
  std::vector<Options> feed_variants_;
  std::unique_ptr<Contestant> contestant_;
  int64_t steps_ = 0;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_REFEREE_H_
