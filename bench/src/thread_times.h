// The CPU time of each thread of this process, as the kernel counts it.

#ifndef MIRRORFEED_BENCH_THREAD_TIMES_H_
#define MIRRORFEED_BENCH_THREAD_TIMES_H_

#include <cstdint>
#include <string>
#include <vector>

namespace mirrorfeed::bench {

struct ThreadTime {
  int64_t id = 0;
  std::string name;
  // Since it started. A running thread's is up to one scheduler tick behind.
  double seconds = 0;
};

// In the order in which they started.
using ThreadTimes = std::vector<ThreadTime>;

ThreadTimes ReadThreadTimes();

// False on a kernel built without CONFIG_SCHED_INFO, and in some sandboxes.
bool HasThreadTimes();

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_THREAD_TIMES_H_
