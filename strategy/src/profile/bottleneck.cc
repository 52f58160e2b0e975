#include "strategy/src/profile/bottleneck.h"

#include <algorithm>
#include <vector>

namespace mirrorfeed::internal {
namespace {

using Kind = Profile::Bottleneck::Kind;

// Shares of the time.
constexpr double kHarmlessWait = 0.05;
constexpr double kSaturated = 0.8;
// About the least that a wait for a page from storage takes.
constexpr double kSecondsOfAFault = 100e-6;

Profile::Bottleneck Trainer() {
  return {
      Kind::kTrainer, "the trainer",
      "The feed keeps up with it, so a faster pipeline would gain nothing."};
}

Profile::Bottleneck Copies() {
  return {Kind::kLink, "copies to the device",
          "Send fewer bytes: keep fields narrow until a last cast or "
          "normalize, select only those that the model reads, or raise "
          "resident_budget so that the source stays on the device."};
}

double LongestSeconds(const std::vector<Tally>& groups) {
  double longest = 0;
  for (const Tally& group : groups)
    longest = std::max(longest, SecondsIn(group.time));
  return longest;
}

Profile::Bottleneck Nvjpeg() {
  return {Kind::kStage, "decoding images with nvJPEG",
          "It shares each GPU with the trainer. Give each device over 50 "
          "images in a slot, or set decoder: cpu."};
}

Profile::Bottleneck Storage(const StorageBytes& bytes) {
  if (bytes.read > 2 * bytes.used) {
    return {
        Kind::kStorage, "storage",
        "Most of what is read is not used. For small rows, use block_shuffle; "
        "with that, have a lane for each worker. `explain` says more."};
  }
  return {
      Kind::kStorage, "storage",
      "Read more streams at once, with an interleave; pack small files into "
      "shards; cache what fits in memory; or move the data to a local disk."};
}

// The time under each meter that steps have had to wait for.
std::vector<double> CriticalSeconds(const Counters& counters) {
  std::vector<double> seconds;
  for (size_t i = 0; i < counters.meters.size(); ++i) {
    const auto meter = static_cast<Meter>(i);
    seconds.push_back(IsWaiting(meter) ? 0 : counters.SecondsOf(meter));
  }
  // Each device has a thread of its own for this.
  seconds[IndexOf(Meter::kSending)] /=
      static_cast<double>(std::max<size_t>(counters.links.size(), 1));
  const Meter reader = std::ranges::max(
      {Meter::kScanning, Meter::kReading, Meter::kDecodingChunks}, {},
      [&](Meter meter) { return counters[meter].time_ahead; });
  seconds[IndexOf(reader)] += counters.SecondsOf(Meter::kAwaitingReader);
  return seconds;
}

std::string AdviceFor(Meter meter, bool threads_are_busy) {
  if (meter == Meter::kGathering && threads_are_busy) {
    return "Rows move as fast as these threads can copy them. More threads or "
           "narrower dtypes would help, and on a GPU the resident path.";
  }
  if (meter == Meter::kScanning) {
    return "One thread unpacks each file. Interleave more files, or store them "
           "uncompressed.";
  }
  if (meter == Meter::kDecodingChunks) {
    return "Select only the columns that the model reads, and give the "
           "strategy more threads. If the decoded data is larger than half of "
           "the memory_budget, shuffle it with block_shuffle.";
  }
  if (meter == Meter::kSending) {
    return "Each copy and launch has a fixed cost. Use larger batches.";
  }
  if (threads_are_busy) {
    return "All threads are busy. Give the strategy more, make this cheaper, "
           "or cache its results if they are the same in each epoch.";
  }
  if (meter < Meter::kFirstStage) {
    return "Steps are too small to keep the threads busy. Use larger batches.";
  }
  return "It holds the other threads up. For a callable, declare it pure and "
         "set num_parallel_calls to auto; for a generator, use FromIndexed; "
         "for a large shuffle, use global_shuffle.";
}

}  // namespace

Profile::Bottleneck FindBottleneck(const Counters& counters,
                                   std::span<const std::string> names,
                                   int64_t threads) {
  const double whole = counters.seconds();
  const double link = LongestSeconds(counters.links);
  const double decoding = LongestSeconds(counters.decodings);
  // They take turns on one stream.
  const double stream = link + decoding;
  const auto on_stream = decoding > link ? Nvjpeg : Copies;
  // A GPU waits for that stream without Next's waiting at all.
  if (stream > kSaturated * whole) return on_stream();
  if (counters.SecondsOf(Meter::kTrainerWaits) <= kHarmlessWait * whole) {
    return Trainer();
  }
  // A trainer that only queues work waits in Next, when that work is behind.
  if (const double devices = counters.SecondsOf(Meter::kAwaitingDevices);
      devices > whole / 2) {
    return stream > devices / 2 ? on_stream() : Trainer();
  }
  if (counters.SecondsOf(Meter::kAwaitingCluster) > whole / 2) {
    return {Kind::kOtherWorkers, "the other workers",
            "Look at the profile of the slowest."};
  }

  const std::vector<double> seconds = CriticalSeconds(counters);
  const size_t slowest = std::ranges::max_element(seconds) - seconds.begin();
  // Sending is then mostly nvJPEG's work on the host, and has one thread for
  // each device.
  if (decoding > 0 &&
      (slowest == IndexOf(Meter::kSending) ||
       seconds[IndexOf(Meter::kSending)] > kSaturated * whole)) {
    return Nvjpeg();
  }
  if (slowest == IndexOf(Meter::kReading) ||
      counters.page_faults * kSecondsOfAFault > seconds[slowest] / 4) {
    return Storage(counters.storage);
  }
  return {Kind::kStage, names[slowest],
          AdviceFor(static_cast<Meter>(slowest),
                    counters.BusySeconds() > 0.7 * whole * threads)};
}

}  // namespace mirrorfeed::internal
