// The share of a feed's CPU time that one thread must do alone. By Amdahl's
// law, its inverse is the most cores that the feed can keep busy.

#ifndef MIRRORFEED_BENCH_SERIAL_SHARE_H_
#define MIRRORFEED_BENCH_SERIAL_SHARE_H_

#include "bench/interface/result.h"
#include "bench/src/options.h"
#include "bench/src/thread_times.h"
#include "bench/src/workload.h"

namespace mirrorfeed::bench {

// The process's threads at three moments of one feed's life.
struct CpuSamples {
  ThreadTimes before_feed;
  ThreadTimes start;
  ThreadTimes end;
  // Profile::shared_seconds, from `start` to `end`.
  double shared_seconds = 0;
};

// Fills in `cpu_seconds` and the three parts. Throws if the feed's threads are
// not among the samples.
SerialShare DivideCpuTime(const CpuSamples& samples);

// Feeds 8 staged replicas on `options.devices`: one epoch that is checked, and
// then for `options.seconds`. No other feed of the process may be at work.
SerialShare MeasureSerialShare(Options options, const Workload& workload);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_SERIAL_SHARE_H_
