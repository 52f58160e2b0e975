#include "bench/src/cases.h"

namespace mirrorfeed::bench {

// clang-format off

std::vector<Case> HostCases() {
  using enum Against;
  using enum Sweep;
  return {
      {"host", "slices",         kHandLoop,   kDevices},
      {"host", "slices-shuffle", kHandLoop,   kNone, "slices", "shuffle"},
      {"host", "8-replicas",     kOneReplica},
      {"host", "threads",        kHandLoop,   kThreads},
      {"host", "slices-batched", kHostMemory, kDevices, "slices-batched", "shuffle"},
      {"host", "small-images",   kHandLoop,   kNone, "small-images", "shuffle"},
      {"host", "cheap-map",      kHandLoop,   kNone, "cheap-map", "built-in"},
      {"host", "tokens",         kHandLoop,   kDevices, "tokens"},
      {"host", "records",        kHostMemory, kNone, "records", "shuffle"}};
}

std::vector<Case> GpuCases() {
  using enum Against;
  using enum Sweep;
  return {
      {"staged",   "slices",         kHandLoopOrPinnedCopy, kDevices},
      {"staged",   "slices-shuffle", kHandLoopOrPinnedCopy, kNone, "slices", "shuffle"},
      {"staged",   "8-replicas",     kOneReplica},
      {"staged",   "threads",        kHandLoopOrPinnedCopy, kThreads},
      {"staged",   "latency",        kPausesAlone, kDevices},
      {"staged",   "busy-consumer",  kKernelAlone, kDevices},
      {"resident", "slices",         kDeviceCopy},
      {"resident", "slices-shuffle", kDeviceCopy, kNone, "slices", "shuffle"},
      {"resident", "slices-262144",  kDeviceCopy, kDevices, "slices", "global_shuffle", 262'144},
      {"resident", "slices-256",     kDeviceCopy, kDevices, "slices", "global_shuffle", 256},
      {"resident", "8-replicas",     kOneReplica},
      {"resident", "latency",        kPausesAlone, kDevices},
      {"resident", "busy-consumer",  kKernelAlone, kDevices},
      {"staged",   "slices-batched", kHandLoopOrPinnedCopy, kDevices, "slices-batched", "shuffle"},
      {"staged",   "small-images",   kPinnedCopyOfSource, kNone, "small-images"},
      {"resident", "small-images",   kDeviceCopy, kDevices, "small-images"},
      {"staged",   "tokens",         kHandLoopOrPinnedCopy, kDevices, "tokens"}};
}

std::vector<SerialCase> SerialCases() {
  return {
      {"slices",         "slices",         "global_shuffle"},
      {"slices-shuffle", "slices",         "shuffle"},
      {"slices-batched", "slices-batched", "shuffle"},
      {"small-images",   "small-images",   "shuffle"},
      {"cheap-map",      "cheap-map",      "built-in"},
      {"tokens",         "tokens",         "global_shuffle"},
      {"records",        "records",        "shuffle"},
      {"images",         "images",         "global_shuffle"}};
}

// clang-format on

}  // namespace mirrorfeed::bench
