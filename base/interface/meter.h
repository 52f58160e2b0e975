// What the time of a feed's threads is counted under.

#ifndef MIRRORFEED_BASE_METER_H_
#define MIRRORFEED_BASE_METER_H_

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace mirrorfeed::internal {

// The work that is no one stage's. Stages have the numbers after these.
enum class Meter : uint16_t {  // NOLINT(performance-enum-size)
  kPlanning,
  kGathering,
  kSecondPass,
  kSending,
  kReading,
  kScanning,
  kDecodingChunks,
  // From here to the stages, nothing is computed.
  kAwaitingReader,
  kAwaitingDevices,
  kAwaitingCluster,
  kAwaitingThreads,
  kRingIsFull,
  kAwaitingDemand,
  kTrainerWaits,
  kFirstStage,
};

constexpr size_t IndexOf(Meter meter) { return static_cast<size_t>(meter); }

constexpr bool IsWaiting(Meter meter) {
  return meter >= Meter::kAwaitingReader && meter < Meter::kFirstStage;
}

// For those before the stages.
const char* NameOf(Meter meter);

struct Tally {
  void Add(const Tally& other, int sign = 1) {
    time += sign * other.time;
    time_ahead += sign * other.time_ahead;
    rows += sign * other.rows;
    bytes += sign * other.bytes;
  }

  // Of all threads together, and without the meters within.
  std::chrono::nanoseconds time = {};
  // The same on threads that read ahead, for which nobody need be waiting.
  std::chrono::nanoseconds time_ahead = {};
  int64_t rows = 0;
  int64_t bytes = 0;
};

// One interval of one thread's time, with the meters within.
struct Span {
  Meter meter;
  int32_t thread;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_METER_H_
