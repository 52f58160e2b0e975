// The rows of `mirrorfeed bench`: what is fed, how, and against which ceiling.

#ifndef MIRRORFEED_BENCH_CASES_H_
#define MIRRORFEED_BENCH_CASES_H_

#include <cstdint>
#include <string>
#include <vector>

namespace mirrorfeed::bench {

inline constexpr char kAllReduce[] = "all-reduce";
inline constexpr char kSerialShare[] = "serial-share";

enum class Against : uint8_t {
  kHandLoop,
  kHostMemory,
  // The lesser of the hand loop and pinned copies of as many bytes.
  kHandLoopOrPinnedCopy,
  // Of the source's bytes, since the GPU widens them.
  kPinnedCopyOfSource,
  kDeviceCopy,
  // A trainer that pauses on the host after each step, and never waits.
  kPausesAlone,
  // A trainer whose kernel takes 1 ms, on a constant batch.
  kKernelAlone,
  // The same feed, where this one has 8 replicas on one device.
  kOneReplica,
};

enum class Sweep : uint8_t { kNone, kDevices, kThreads };

struct Case {
  std::string name() const { return path + "/" + label; }

  std::string path;
  std::string label;
  Against against;
  Sweep sweep = Sweep::kNone;
  std::string workload = "slices";
  std::string stage = "global_shuffle";
  // 0 is the workload's own.
  int64_t batch = 0;
};

// Those of one workload follow one another, so that its source is made once.
std::vector<Case> HostCases();
std::vector<Case> GpuCases();

// A feed whose CPU time is measured, on the host or on GPUs.
struct SerialCase {
  std::string name() const { return kSerialShare + ("/" + label); }

  std::string label;
  std::string workload;
  std::string stage;
};

std::vector<SerialCase> SerialCases();

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_CASES_H_
