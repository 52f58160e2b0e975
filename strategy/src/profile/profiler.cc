#include "strategy/src/profile/profiler.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/feed_context.h"
#include "runtime/interface/stages/map.h"
#include "strategy/src/profile/bottleneck.h"

namespace mirrorfeed::internal {
namespace {

std::vector<Profile::Work> WorkIn(const Counters& counters,
                                  const std::vector<std::string>& names) {
  std::vector<Profile::Work> work;
  for (size_t i = 0; i < names.size(); ++i) {
    // The stages come first.
    const size_t meter = (i + IndexOf(Meter::kFirstStage)) % names.size();
    const auto& [time, time_ahead, rows, bytes] = counters.meters[meter];
    const double seconds = SecondsIn(time + time_ahead);
    if (seconds == 0 || IsWaiting(static_cast<Meter>(meter))) continue;
    work.push_back({names[meter], seconds, rows, bytes});
  }
  return work;
}

}  // namespace

void AddMeters(const PhysicalPlan& plan) {
  FeedContext& feed_context = *plan.feed_context;
  ForEachNode(*plan.steps, [&feed_context](const Node& node) {
    if (const std::vector<MapStep>* steps = node.stage()->map_steps()) {
      for (const MapStep& step : *steps) {
        if (!step.label.empty()) feed_context.AddMeter(step.label);
      }
    }
    feed_context.AddMeter(node.label());
  });
}

Profile TakeProfile(const PhysicalPlan& plan, const Counters& counters,
                    Clock::time_point start_time) {
  FeedContext& feed_context = *plan.feed_context;
  feed_context.StartCountingSharedTime();
  const std::vector<Span> spans = feed_context.TakeSpans();
  const std::vector<std::string> names = feed_context.MeterNames();
  Profile profile = {
      .seconds = counters.seconds(),
      .wait_seconds = counters.SecondsOf(Meter::kTrainerWaits),
      .shared_seconds = SecondsIn(counters.shared_time),
      .bytes_read = counters.storage.read + counters.storage.streamed,
      .bytes_used =
          counters.storage.used +
          counters.storage.streamed /
              (plan.has_one_order() ? plan.summary.sharding.ranks.data.size
                                    : 1),
      .work = WorkIn(counters, names),
      .ready_slots = static_cast<double>(counters.slots_found) /
                     std::max<int64_t>(counters.slots_taken, 1),
      .bottleneck = FindBottleneck(counters, names, plan.summary.threads)};
  for (size_t group = 0; group < counters.links.size(); ++group) {
    const Tally& link = counters.links[group];
    if (link.time.count() == 0) continue;
    profile.links.push_back({plan.strategy->groups[group].device->info().name,
                             SecondsIn(link.time), link.bytes});
  }
  for (const auto& [meter, thread, start, end] : spans) {
    profile.timeline.push_back({names[IndexOf(meter)], thread,
                                SecondsIn(start - start_time),
                                SecondsIn(end - start)});
  }
  return profile;
}

}  // namespace mirrorfeed::internal
