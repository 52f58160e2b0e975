#include "bench/src/serial_share.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>

#include "base/interface/thread_name.h"
#include "bench/src/feed_contestant.h"

namespace mirrorfeed::bench {
namespace {

using internal::kFinishThread;
using internal::kOrderThread;
using internal::kReadThread;
using internal::kSubmitThread;
using internal::kWorkerThread;

constexpr int64_t kStagedReplicas = 8;
// Many scheduler ticks, at which the kernel updates a running thread's time.
constexpr double kMinWindowSeconds = 0.2;

const ThreadTime* FindThread(const ThreadTimes& times, int64_t id) {
  const auto found = std::ranges::find(times, id, &ThreadTime::id);
  return found != times.end() ? &*found : nullptr;
}

// A oneTBB worker has the name of the thread that started it, until it first
// runs our work. But a feed's own threads start after the feed does, and before
// any thread that has their name from them.
std::set<int64_t> SinglePurposeThreads(const CpuSamples& samples) {
  std::set<int64_t> ids;
  std::set<std::string> seen;
  for (const ThreadTime& thread : samples.end) {
    if (FindThread(samples.before_feed, thread.id) != nullptr) continue;
    const bool is_one_of_a_kind =
        thread.name == kOrderThread || thread.name == kFinishThread;
    if (thread.name == kSubmitThread ||
        (is_one_of_a_kind && seen.insert(thread.name).second))
      ids.insert(thread.id);
  }
  if (!seen.contains(std::string(kOrderThread)))
    throw std::runtime_error("the feed's ordering thread was not found");
  return ids;
}

bool WorksForTheFeed(const ThreadTime& thread) {
  return thread.name == kOrderThread || thread.name == kFinishThread ||
         thread.name == kSubmitThread || thread.name == kWorkerThread ||
         thread.name == kReadThread;
}

bool DeliversWholeEpoch(Contestant& feed, const Workload& workload) {
  Audit audit(workload, /*copies=*/1);
  for (int64_t step = 0; step < feed.steps_per_epoch(); ++step) {
    feed.Next();
    feed.Inspect([&audit](const Rows& rows) { audit.Add(rows); });
  }
  return audit.rows() == audit.source_rows() &&
         audit.checksum() == audit.source_checksum();
}

}  // namespace

SerialShare DivideCpuTime(const CpuSamples& samples) {
  const std::set<int64_t> single_purpose = SinglePurposeThreads(samples);
  const auto seconds_of = [&](const ThreadTime& thread) {
    const ThreadTime* const earlier = FindThread(samples.start, thread.id);
    return thread.seconds - (earlier != nullptr ? earlier->seconds : 0);
  };
  SerialShare result;
  for (const ThreadTime& thread : samples.end) {
    if (WorksForTheFeed(thread)) result.cpu_seconds += seconds_of(thread);
  }
  if (result.cpu_seconds <= 0)
    throw std::runtime_error("the kernel has counted no CPU time for the feed");

  for (const ThreadTime& thread : samples.end) {
    const auto keep_larger = [&](SerialShare::Part& part, double seconds) {
      const double share = std::max(seconds, 0.0) / result.cpu_seconds;
      if (part.thread.empty() || share > part.share)
        part = {thread.name, share};
    };
    const double seconds = seconds_of(thread);
    if (single_purpose.contains(thread.id)) {
      const double shared =
          thread.name == kOrderThread ? samples.shared_seconds : 0;
      keep_larger(result.serial, seconds - shared);
      keep_larger(result.busiest, seconds);
    } else if (thread.name == kReadThread && seconds > 0) {
      keep_larger(result.reader, seconds);
    }
  }
  return result;
}

SerialShare MeasureSerialShare(Options options, const Workload& workload) {
  options.path = "staged";
  options.replicas = kStagedReplicas;
  if (std::ssize(options.devices) > kStagedReplicas)
    options.devices.resize(kStagedReplicas);

  CpuSamples samples = {.before_feed = ReadThreadTimes()};
  const std::unique_ptr<Contestant> feed =
      MakeFeedContestant(workload, options);
  feed->TakeSharedSeconds();  // That starts the counting.
  // This also warms up, so that starting and first page faults do not count.
  const bool checked = DeliversWholeEpoch(*feed, workload);

  // The check was slow, so the ring is full. Emptying it first leaves it alike
  // at both ends of the window.
  for (int64_t step = 0; step < feed->steps_ahead(); ++step) feed->Next();
  // Only whole epochs have the right part of filling a shuffle's buffer.
  const int64_t lap_steps =
      options.stage == "shuffle"
          ? feed->steps_per_epoch()
          : std::min(feed->steps_per_epoch(), feed->steps_ahead());
  const double seconds = std::max(options.seconds, kMinWindowSeconds);

  int64_t rows = 0;
  feed->TakeSharedSeconds();
  samples.start = ReadThreadTimes();
  const Clock::time_point start = Clock::now();
  for (int64_t steps = 0;
       steps <= feed->steps_ahead() || SecondsSince(start) < seconds;
       steps += lap_steps) {
    for (int64_t step = 0; step < lap_steps; ++step) rows += feed->Next();
  }
  samples.shared_seconds = feed->TakeSharedSeconds();
  samples.end = ReadThreadTimes();

  SerialShare result = DivideCpuTime(samples);
  result.replicas = options.replicas;
  result.devices = std::ssize(options.devices);
  result.threads = options.thread_count();
  result.rows = rows;
  result.settings = feed->settings();
  result.checked = checked;
  return result;
}

}  // namespace mirrorfeed::bench
